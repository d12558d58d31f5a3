"""Convolutions and connected layers that keep a tensor in fewer bits than they declare."""

import numpy as np

from conformance.bounds import Bounded
from conformance.judge.causes.catalogue import Result, Right, mistake

_PRODUCTS = ("convolutional", "connected")
_TF32_DROPPED_BITS = 13


@mistake(*_PRODUCTS)
def kernel_half_weights(right: Right, weights: Bounded) -> Result:
    """Stores the weights in float16.

    Keep them in float32, or declare the profile float16.
    """
    narrow = weights.value.astype(np.float16).astype(np.float32)
    return None if np.array_equal(narrow, weights.value) else right(weights=weights.lift(narrow))


@mistake(*_PRODUCTS)
def kernel_tf32(right: Right, x: Bounded, weights: Bounded) -> Result:
    """Rounds the input and the weights to TF32, as tensor cores do unless told not to.

    Turn TF32 off, or declare the profile tf32.
    """
    narrow = {"x": _as_tf32(x), "weights": _as_tf32(weights)}
    is_held = np.array_equal(narrow["x"].value, x.value) and np.array_equal(
        narrow["weights"].value, weights.value
    )
    return None if is_held else right(**narrow)


def _as_tf32(tensor: Bounded) -> Bounded:
    """To nearest. Hardware differs on which way a tie goes, so either is allowed."""
    bits = tensor.value.astype(np.float32).view(np.uint32)
    half, kept = 1 << _TF32_DROPPED_BITS - 1, ~np.uint32((1 << _TF32_DROPPED_BITS) - 1)
    away, toward = (((bits + np.uint32(step)) & kept).view(np.float32) for step in (half, half - 1))
    is_finite = np.isfinite(tensor.value)
    rounded = tensor.lift(np.where(is_finite, away, bits.view(np.float32)))
    return rounded.widened(np.where(is_finite & (away != toward), np.abs(away - toward), 0.0))
