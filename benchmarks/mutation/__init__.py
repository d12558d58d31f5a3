"""Mutation testing of the gate's cases. See docs/mutation.md."""
