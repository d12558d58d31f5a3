"""Arithmetic that carries its own error bound. docs/evidence/bounds.md derives the rules."""

from conformance.bounds.bounded import Bounded
from conformance.bounds.expected import Expected, OneOf
from conformance.bounds.functions import exp, log, mean, power, sqrt, tanh
from conformance.bounds.pieces import concatenate, largest, maximum, where
from conformance.bounds.products import matmul
from conformance.bounds.profile import FLOAT32, Profile

__all__ = ["FLOAT32", "Bounded", "Expected", "OneOf", "Profile", "concatenate", "where"]
__all__ += ["exp", "largest", "log", "matmul", "maximum", "mean", "power", "sqrt", "tanh"]
