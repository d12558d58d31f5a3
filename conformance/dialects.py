"""The variants of an upstream program that a case can ask for. Stored cases carry these names."""

from typing import Literal

DialectName = Literal["pjreddie", "pjreddie-gpu", "alexeyab", "hank-ai"]
DEFAULT_DIALECT: DialectName = "pjreddie"

# These differ only in how they read files.
_COMPUTES_AS: dict[DialectName, DialectName] = {"hank-ai": "alexeyab"}


def arithmetic_of(dialect: DialectName) -> DialectName:
    """The dialect that an op is told."""
    return _COMPUTES_AS.get(dialect, dialect)
