"""What the mistakes in darknet's layers do to images and to results."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from conformance.arrays import Floats
from conformance.bounds import Bounded, OneOf

Margins = Sequence[tuple[int, int]]  # before and after the rows, then the columns

# Of a position, in roundings of the axis's length: a quotient, a product and the half-pixel shifts.
_POSITION_ROUNDINGS = 10


def each(result: Bounded | OneOf, change: Callable[[Bounded], Bounded]) -> Bounded | OneOf:
    return result.map(change) if isinstance(result, OneOf) else change(result)


def padded(x: Bounded, margins: Margins, fill: float = 0.0) -> Bounded:
    widths = [(0, 0), (0, 0), *margins]
    return replace(x.moved(lambda a: np.pad(a, widths)), value=np.pad(x.value, widths, constant_values=fill))


def same_margins(plane: Sequence[int], size: int, strides: Sequence[int]) -> Margins:
    """TensorFlow's SAME: no more padding than the last window needs, with the odd cell at the far side."""
    totals = (max(size - 1 - (length - 1) % stride, 0) for length, stride in zip(plane, strides, strict=True))
    return [(total // 2, total - total // 2) for total in totals]


def pixel_centres(length: int, count: int) -> Floats:
    return np.asarray((np.arange(count) + 0.5) * length / count - 0.5)


def pixel_corners(length: int, count: int) -> Floats:
    return np.linspace(0, length - 1, count)


def bilinear(x: Bounded, plane: Sequence[int], positions: Callable[[int, int], Floats]) -> Bounded:
    for count in reversed(plane):
        x = _interpolated(x, positions(x.shape[-1], count)).transpose(0, 1, 3, 2)
    return x


def _interpolated(x: Bounded, positions: Floats) -> Bounded:
    length = x.shape[-1]
    cell, fraction = np.divmod(np.clip(positions, 0, length - 1), 1)
    taps = [x[..., np.clip(cell.astype(np.int64) + step, 0, length - 1)] for step in (-1, 0, 1, 2)]
    steepest = np.abs(np.diff([tap.value for tap in taps], axis=0)).max(axis=0)
    drift = _POSITION_ROUNDINGS * x.profile.storage.unit * length * steepest
    low, high = taps[1:3]
    return (low + (high - low) * fraction).settled().widened(np.nan_to_num(drift, nan=np.inf, posinf=np.inf))
