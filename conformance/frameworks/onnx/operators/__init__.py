"""The references of ONNX's operators. They judge graphs alone, so they are no part of the registry of ops."""

from conformance.frameworks.onnx.operators import (
    arithmetic,
    casts,
    detection,
    indexing,
    logic,
    norms,
    pooling,
    products,
    reductions,
    sampling,
    shapes,
)
from conformance.frameworks.onnx.operators.definition import ON_INTEGERS, OPERATORS

__all__ = ["ON_INTEGERS", "OPERATORS", "arithmetic", "casts", "detection", "indexing", "logic", "norms"]
__all__ += ["pooling", "products", "reductions", "sampling", "shapes"]
