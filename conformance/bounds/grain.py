"""The largest power of two that divides every element: what proves a sum exact in any order."""

import math

import numpy as np

from conformance.arrays import Floats

# Data finer or larger than this is left without a grain, which only forgoes the proof.
_FINEST = 2.0**-16
_LARGEST = 2.0**40
_GLANCE = 32


def grain_of(value: Floats) -> float:
    """Return the grain of the finite elements, or 0 for none."""
    # Most tensors are ruled out by their first few elements.
    if any(math.isfinite(element) and element % _FINEST for element in value.flat[:_GLANCE].tolist()):
        return 0.0
    value = value[np.isfinite(value)]
    if np.abs(value).max(initial=0) > _LARGEST:
        return 0.0
    steps = value / _FINEST
    whole = steps.astype(np.int64)
    if not np.array_equal(whole, steps):
        return 0.0
    bits = int(np.bitwise_or.reduce(whole, initial=0))
    return (bits & -bits) * _FINEST if bits else _LARGEST
