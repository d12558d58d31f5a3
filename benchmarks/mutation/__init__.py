"""Mutation testing of the gate's cases. See docs/evidence/mutation.md."""
