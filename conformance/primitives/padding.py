"""Padding a tensor, or with negative widths cropping it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded, where
from conformance.errors import InputError
from conformance.spec.draw import MAX_ELEMENTS

# NumPy's names: `reflect` leaves the edge out of the mirror image, and `symmetric` repeats it.
Mode = Literal["constant", "reflect", "symmetric", "edge", "wrap"]
Widths = Sequence[tuple[int, int]]  # before and after, for every axis


def padded_array(array: Array, widths: Widths, mode: Mode = "constant", fill: float = 0) -> Array:
    """It pads first and then crops, so a mirror image may show what is cropped."""
    grown = [(max(before, 0), max(after, 0)) for before, after in widths]
    if any(length + sum(pair) < 0 for length, pair in zip(array.shape, widths, strict=True)):
        raise InputError(f"the padding crops more than all of a tensor of shape {list(array.shape)}")
    if (
        np.prod(np.add(array.shape, [sum(pair) for pair in grown]), dtype=float) - array.size
        > 4 * MAX_ELEMENTS
    ):
        raise InputError(f"the padding is past the limit of {4 * MAX_ELEMENTS:,} elements")
    if not array.ndim:
        return array
    whole = np.pad(array, grown, constant_values=fill) if mode == "constant" else np.pad(array, grown, mode)
    kept = zip(whole.shape, widths, strict=True)
    return whole[tuple(slice(max(-before, 0), length + min(after, 0)) for length, (before, after) in kept)]


def pad(x: Bounded, widths: Widths, mode: Mode = "constant", fill: "float | Bounded" = 0.0) -> Bounded:
    moved = x.moved(lambda array: padded_array(array, widths, mode))
    if mode != "constant":
        return moved
    return where(padded_array(np.ones(x.shape, bool), widths), moved, fill)
