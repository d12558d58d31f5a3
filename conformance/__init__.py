"""Conformance checks for neural-network ops. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING, Any

from conformance.errors import ConformanceWarning, InputError

if TYPE_CHECKING:
    from conformance.api import Bounded, assert_conforms, op, reference

__all__ = ["Bounded", "ConformanceWarning", "InputError", "assert_conforms", "op", "reference"]


def __getattr__(name: str) -> Any:
    # pytest imports this package in every project, and `cfg` needs no NumPy: so load the rest on first use.
    if name in __all__:
        from conformance import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
