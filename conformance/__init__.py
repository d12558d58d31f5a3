"""Conformance checks for neural-network ops. Only the names in `__all__` are public."""

__all__: list[str] = []
