"""Sliding windows over the last axes, and their adjoint."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from conformance.arrays import Floats
from conformance.errors import InputError
from conformance.spec.draw import MAX_ELEMENTS

Axes = tuple[int, ...]  # a number for each axis that the windows slide along


def spans(kernel: Axes, dilations: Axes) -> Axes:
    return tuple((size - 1) * gap + 1 for size, gap in zip(kernel, dilations, strict=True))


def same_padding(plane: Axes, kernel: Axes, strides: Axes, dilations: Axes) -> tuple[Axes, Axes]:
    """Before and after, for a window at each stride of the input. An odd cell goes after."""
    axes = zip(plane, spans(kernel, dilations), strides, strict=True)
    totals = [max((length - 1) // stride * stride + span - length, 0) for length, span, stride in axes]
    return tuple(total // 2 for total in totals), tuple(total - total // 2 for total in totals)


@dataclass(frozen=True)
class Windows:
    plane: Axes  # the input's lengths
    kernel: Axes
    strides: Axes
    dilations: Axes
    before: Axes  # the padding; after the input there is as much as the windows need
    counts: Axes  # each framework has its own rule for how many windows fit

    def __post_init__(self) -> None:
        if min(self.counts) < 1:
            size = "x".join(map(str, dict.fromkeys(self.kernel)))
            raise InputError(f"a window of {size} does not fit a plane of {list(self.plane)}")

    @classmethod
    def padded(
        cls,
        plane: Axes,
        kernel: Axes,
        strides: Axes,
        dilations: Axes,
        before: Axes,
        after: Axes,
        ceil_mode: bool = False,
    ) -> "Windows":
        """As many as fit. Under `ceil_mode` one more may overhang, unless it would start in the padding."""

        def count(length: int, span: int, stride: int, low: int, high: int) -> int:
            steps = (length + low + high - span + (stride - 1) * ceil_mode) // stride
            return steps + (not ceil_mode or steps * stride < length + low)

        axes = zip(plane, spans(kernel, dilations), strides, before, after, strict=True)
        return cls(plane, kernel, strides, dilations, before, tuple(count(*axis) for axis in axes))

    def reduce(self, combine: np.ufunc, array: Floats, fill: float = 0.0) -> Floats:
        """Each window's cells, combined. This is far quicker than reducing the axes of `unfold`."""
        cells, rank = self.unfold(array, fill), len(self.plane)
        if self.taps > math.prod(self.counts):
            return combine.reduce(cells, axis=tuple(range(-2 * rank, -rank)))
        first, *others = (cells[(..., *tap, *[slice(None)] * rank)] for tap in np.ndindex(self.kernel))
        result = first.copy()
        for cell in others:
            combine(result, cell, out=result)
        return result

    @property
    def taps(self) -> int:
        return math.prod(self.kernel)

    @property
    def overlap(self) -> int:
        """The most windows that one cell is in."""
        axes = zip(self.kernel, self.strides, self.dilations, strict=True)
        return math.prod(math.ceil(size * math.gcd(stride, gap) / stride) for size, stride, gap in axes)

    def check(self, planes: int) -> None:
        if planes * max(math.prod(self.counts) * self.taps, math.prod(self.canvas)) > 4 * MAX_ELEMENTS:
            raise InputError(f"the windows hold more than the limit of {4 * MAX_ELEMENTS:,} elements")

    def unfold(self, array: Floats, fill: float = 0.0) -> Floats:
        """A view [..., *kernel, *counts]."""
        rank = len(self.plane)
        if math.prod(array.shape[:-rank] + self.canvas) - array.size > 4 * MAX_ELEMENTS:
            raise InputError(f"the windows' padding is past the limit of {4 * MAX_ELEMENTS:,} elements")
        canvas = np.full(array.shape[:-rank] + self.canvas, fill, np.result_type(array, fill))
        canvas[..., *self._image] = array
        views = sliding_window_view(canvas, self._spans, axis=tuple(range(-rank, 0)))
        views = views[..., *self._starts((0,) * rank) + [slice(None, None, gap) for gap in self.dilations]]
        return np.moveaxis(views, range(-rank, 0), range(-2 * rank, -rank))

    def fold(self, cells: Floats) -> Floats:
        """Add each cell of `unfold`'s layout onto the pixel that it came from."""
        rank = len(self.plane)
        canvas = np.zeros(cells.shape[: -2 * rank] + self.canvas)
        for tap in np.ndindex(self.kernel):
            canvas[..., *self._starts(tap)] += cells[(..., *tap, *[slice(None)] * rank)]
        return canvas[..., *self._image]

    @cached_property
    def canvas(self) -> Axes:
        axes = zip(self.plane, self.before, self.counts, self.strides, self._spans, strict=True)
        return tuple(max(length + pad, (count - 1) * step + span) for length, pad, count, step, span in axes)

    @property
    def _spans(self) -> Axes:
        return spans(self.kernel, self.dilations)

    @property
    def _image(self) -> Any:
        return [slice(pad, pad + length) for pad, length in zip(self.before, self.plane, strict=True)]

    def _starts(self, tap: Axes) -> Any:
        axes = zip(tap, self.dilations, self.counts, self.strides, strict=True)
        return [slice(index * gap, index * gap + count * step, step) for index, gap, count, step in axes]
