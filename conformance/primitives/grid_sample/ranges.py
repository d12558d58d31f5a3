"""The bound where a 16-bit coordinate is uncertain by pixels: the range of the pixels in reach."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.bounds import Bounded
from conformance.primitives.grid_sample.blocks import BLOCK_SAMPLES
from conformance.primitives.grid_sample.coordinates import Coordinate, Mode
from conformance.primitives.grid_sample.stencils import KERNELS


@dataclass(frozen=True, eq=False)
class Windows:
    """For some points, the pixels that any correct implementation may read.

    Indices count from a frame of zeros around the image. `first` and `last` are shaped (axes, points).
    """

    items: Array  # in the batch
    points: Array
    first: Array
    last: Array

    @classmethod
    def around(cls, coordinates: Sequence[Coordinate], mode: Mode, chosen: Mask, start: int) -> "Windows":
        """`start` is the number of the block's first point."""
        items, points = np.nonzero(chosen[:, 0])
        ends = np.array([one.window(KERNELS[mode].reach) for one in coordinates])[:, :, items, 0, points]
        first, last = (ends + 1).astype(np.int32).swapaxes(0, 1)
        return cls(items, points + start, first, last)

    @classmethod
    def joined(cls, parts: Sequence["Windows"]) -> "Windows":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(column, axis=-1) for column in columns))


def range_bounds(
    image: Bounded, windows: Windows, value: Floats, mode: Mode
) -> Iterator[tuple[tuple[Array, slice, Array], Floats]]:
    """Indices into `value`, which is shaped (batch, channels, points), and the bounds there."""
    kernel, profile, axes = KERNELS[mode], image.profile, len(windows.first)
    terms, weights = round(2 * kernel.reach) ** axes, kernel.weights**axes
    slackened = (kernel.weights + sum(map(profile.storage.growth, kernel.slacks))) ** axes
    rounding = slackened - weights + profile.storage.growth(terms - 1 + axes) * slackened
    table, largest = _extremes(image), (windows.last - windows.first + 1).max(axis=1)
    # A few windows are quicker read pixel by pixel than through tables of the whole image.
    are_few = windows.points.size * math.prod(largest.tolist()) < math.prod(table.shape[:-1])
    for chosen, extremes in _maxima(table, windows, np.arange(windows.points.size), (1,) * axes * are_few):
        index = windows.items[chosen], slice(None), windows.points[chosen]
        high, negated_low = np.split(extremes.astype(np.float64), 2, axis=-1)
        peak = np.maximum(high, negated_low)
        overshoot = (kernel.overshoot**axes - 1) * (high + negated_low) / 2
        distance = np.maximum(high - value[index], negated_low + value[index]) + overshoot
        sample = Bounded(value[index], distance, weights * peak, profile)
        bound = sample.rounded(rounding * peak, roundings=terms * (axes + 1)).radius
        yield index, np.where(np.isfinite(peak), bound, np.inf)


def _extremes(image: Bounded) -> Array:
    """Shaped (batch, framed axes…, 2 × channels): the most that each pixel may be, then its negation may."""
    batch, channels, *sizes = image.shape
    # Rounding to float32 is as nothing beside the 16-bit roundings that are charged afterwards.
    table = np.zeros((batch, *(size + 2 for size in sizes), 2, channels), np.float32)
    inner = np.moveaxis(table[:, *[slice(1, -1)] * len(sizes)], (-2, -1), (0, 2))
    np.add(image.radius, image.value, out=inner[0], casting="same_kind")
    np.subtract(image.radius, image.value, out=inner[1], casting="same_kind")
    return table.reshape(*table.shape[:-2], 2 * channels)


def _maxima(
    table: Array, windows: Windows, chosen: Array, spans: tuple[int, ...]
) -> Iterator[tuple[Array, Array]]:
    """Some of the `chosen` windows at a time, with the table's maxima over each.

    Each entry of `table` is already the maximum over `spans` pixels of the leading axes. Along the next,
    the span doubles until two entries cover a window, so the cost does not grow with the windows' area.
    """
    axis = len(spans)
    if axis == len(windows.first):
        step = max(BLOCK_SAMPLES // table.shape[-1], 1)
        for start in range(0, chosen.size, step):
            some = chosen[start : start + step]
            yield some, _over_entries(table, windows, some, spans)
        return
    lengths, span = windows.last[axis, chosen] - windows.first[axis, chosen] + 1, 1
    while True:
        is_covered = lengths <= 2 * span
        if is_covered.any():
            yield from _maxima(table, windows, chosen[is_covered], (*spans, span))
        if is_covered.all():
            return
        chosen, lengths = chosen[~is_covered], lengths[~is_covered]
        leading = (slice(None),) * (axis + 1)
        table = np.maximum(table[*leading, :-span], table[*leading, span:], order="C")
        span *= 2


def _over_entries(table: Array, windows: Windows, chosen: Array, spans: tuple[int, ...]) -> Array:
    ends = [
        [np.minimum(first + step, last + 1 - span) for step in range(0, (last - first).max() + 1, span)]
        for first, last, span in zip(windows.first[:, chosen], windows.last[:, chosen], spans, strict=True)
    ]
    rows, items = table.reshape(math.prod(table.shape[:-1]), -1), windows.items[chosen]
    places = [np.ravel_multi_index((items, *one), table.shape[:-1]) for one in itertools.product(*ends)]
    return np.asarray(rows.take(places, axis=0).max(axis=0))
