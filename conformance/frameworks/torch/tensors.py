"""Test data for PyTorch's ops, in each of their types."""

import math
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from conformance.arrays import Array
from conformance.spec import Dims, Draw
from conformance.spec.logits import Logits, draw_logits

Dtype = Literal["float32", "float64", "float16", "bfloat16"]
Values = Literal[Logits, "outliers", "shifted", "small", "wide", "rising", "drifting", "masked"]


def draw_values(draw: Draw, values: Values, shape: Dims) -> Array:
    match values:
        case "outliers":  # as in a transformer's activations; their squares are past float16's range
            return draw.normal(shape) * np.where(draw.chance(shape, 1 / 64), 400, 1)
        case "shifted":  # a mean of several deviations
            return draw.normal(shape) + 5
        case "small":  # a variance near the usual epsilons
            return draw.normal(shape) / 512
        case "wide":
            return draw.normal(shape) * 6
        case "rising":  # each block of a row has a new maximum
            return draw.normal(shape) + np.linspace(-8, 8, shape[-1] if shape else 1).reshape(shape[-1:])
        case "drifting":  # every part of the tensor has a mean of its own
            return draw.normal(shape) + 4 * np.sin(np.arange(math.prod(shape)) / 5003).reshape(shape)
        case "masked":  # the front of each row too, so that an online softmax starts on nothing
            is_front = np.arange(math.prod(shape[-1:])).reshape(shape[-1:]) < math.prod(shape[-1:]) // 3
            return np.where(is_front | draw.chance(shape, 0.1), -np.inf, draw.normal(shape))
        case "normal":  # with all of float64's digits
            return draw.normal(shape)
    return draw_logits(draw, values, shape)


def draw_like(draw: Draw, values: Values, shape: Dims) -> Array:
    """Weights to go with data of `values`."""
    return draw_values(draw, values if values in ("exact", "constant") else "normal", shape)


def typed(dtype: Dtype, **tensors: Array | None) -> Mapping[str, Any]:
    kind = numpy_type(dtype)
    return {
        name: tensor if tensor.dtype == bool else np.asarray(tensor).astype(kind)
        for name, tensor in tensors.items()
        if tensor is not None
    }


def numpy_type(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes  # only when needed: importing it takes over a second

        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(name)
