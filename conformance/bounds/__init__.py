"""Arithmetic that carries its own error bound. docs/tolerances.md derives the rules."""

from conformance.bounds.bounded import Bounded
from conformance.bounds.expected import Expected, OneOf
from conformance.bounds.profile import FLOAT32, Profile

__all__ = ["FLOAT32", "Bounded", "Expected", "OneOf", "Profile"]
