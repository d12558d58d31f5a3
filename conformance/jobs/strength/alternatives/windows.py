"""Windows as tables of flat indices. The index −1 is the padding."""

from collections.abc import Sequence

import numpy as np

from conformance.arrays import Array
from conformance.jobs.strength.alternatives.style import Style, onto


def count_windows(plane: Sequence[int], size: int, strides: Sequence[int], padding: int) -> list[int]:
    """`padding` is the total over both sides."""
    return [
        int((length + padding - size) / stride) + 1 for length, stride in zip(plane, strides, strict=True)
    ]


def table(
    shape: Sequence[int],
    size: int,
    strides: Sequence[int],
    before: int,
    counts: Sequence[int],
    dilation: int = 1,
) -> Array:
    """[channel, tap, output row, output column], into one item of a batch of that shape."""
    _, channels, height, width = shape
    channel, down, across, row, column = np.indices((channels, size, size, *counts), sparse=True)
    y, x = row * strides[0] + (down - before) * dilation, column * strides[1] + (across - before) * dilation
    inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    return np.where(inside, (channel * height + y) * width + x, -1).reshape(channels, -1, *counts)


def gather(x: Array, indices: Array, fill: float = 0.0) -> Array:
    return np.append(x.reshape(len(x), -1), np.full((len(x), 1), fill, x.dtype), 1)[:, indices]


def scatter(
    style: Style, cells: Array, indices: Array, shape: Sequence[int], start: Array | None = None
) -> Array:
    """Add the cells onto their pixels."""
    sums = np.zeros((shape[0], np.prod(shape[1:]) + 1), float if style.wide else np.float32)
    if start is not None and style.start_first:
        sums[:, :-1], start = start.reshape(shape[0], -1), None
    places = np.broadcast_to(indices, cells.shape).reshape(shape[0], -1)
    order = np.random.default_rng(0).permutation(places.shape[1]) if style.atomics else slice(None)
    for total, place, values in zip(sums, places, cells.reshape(places.shape), strict=True):
        np.add.at(total, place[order], values[order].astype(total.dtype))
    return onto(start, sums[:, :-1].reshape(shape)).astype(np.float32)


def blur(style: Style, x: Array, antialiasing: int, strides: Sequence[int]) -> Array:
    if not antialiasing:
        return x
    taps, before = (np.array([0.5, 0.5]), 0) if antialiasing == 2 else (np.array([0.25, 0.5, 0.25]), 1)
    counts = count_windows(x.shape[2:], len(taps), strides, 2 * before)
    cells = gather(x, table(x.shape, len(taps), strides, before, counts))
    return style.dot(cells, np.outer(taps, taps).astype(np.float32).reshape(-1, 1, 1), 2)
