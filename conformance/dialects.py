"""The variants of an upstream program that a case can ask for. Stored cases carry these names."""

from typing import Literal

DialectName = Literal["pjreddie", "pjreddie-gpu", "alexeyab"]
DEFAULT_DIALECT: DialectName = "pjreddie"
