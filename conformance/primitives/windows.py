"""Sliding windows over the last two axes, and their adjoint."""

import math
from dataclasses import dataclass
from functools import cached_property
from types import EllipsisType

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from conformance.arrays import Floats
from conformance.errors import InputError
from conformance.spec.draw import MAX_ELEMENTS


@dataclass(frozen=True)
class Windows:
    plane: tuple[int, ...]  # the input's height and width
    size: int
    strides: tuple[int, int]  # down, across
    padding: int  # the total over both sides; the far side has the odd cell
    dilation: int = 1  # spreads the taps and the padding, but leaves the number of windows alone

    @cached_property
    def counts(self) -> tuple[int, int]:
        return self._counts(self.padding - self.size)

    @property
    def dilated_counts(self) -> tuple[int, int]:
        """The number of dilated windows that fit."""
        return self._counts(self.padding * self.dilation - self._span)

    @property
    def overlap(self) -> int:
        """The most windows that one cell is in."""
        return math.prod(math.ceil(self.size / stride) for stride in self.strides)

    def check(self, planes: int) -> None:
        self.check_fit()
        if planes * max(math.prod(self.counts) * self.size**2, math.prod(self._canvas)) > 4 * MAX_ELEMENTS:
            raise InputError(f"the windows hold more than the limit of {4 * MAX_ELEMENTS:,} elements")

    def unfold(self, array: Floats, fill: float = 0.0) -> Floats:
        """A view [..., window row, window column, output row, output column]."""
        self.check_fit()
        if math.prod(array.shape[:-2] + self._canvas) - array.size > 4 * MAX_ELEMENTS:
            raise InputError(f"the windows' padding is past the limit of {4 * MAX_ELEMENTS:,} elements")
        canvas = np.full(array.shape[:-2] + self._canvas, fill, np.result_type(array, fill))
        canvas[self._image] = array
        down, across = self.strides
        rows, columns = self.counts
        views = sliding_window_view(canvas, (self._span, self._span), axis=(-2, -1))
        views = views[..., :: self.dilation, :: self.dilation]
        return np.moveaxis(
            views[..., : rows * down : down, : columns * across : across, :, :], (-2, -1), (-4, -3)
        )

    def fold(self, cells: Floats) -> Floats:
        """Add each cell of `unfold`'s layout onto the pixel that it came from."""
        canvas = np.zeros(cells.shape[:-4] + self._canvas)
        down, across = self.strides
        rows, columns = self.counts
        for row, column in np.ndindex(self.size, self.size):
            shifted = canvas[..., row * self.dilation :: down, column * self.dilation :: across]
            shifted[..., :rows, :columns] += cells[..., row, column, :, :]
        return canvas[self._image]

    def check_fit(self) -> None:
        if min(self.counts) < 1:
            raise InputError(f"a window of {self.size} does not fit a plane of {list(self.plane)}")

    def _counts(self, slack: int) -> tuple[int, int]:
        # C's division truncates toward zero, so a window that overhangs by less than a stride still counts.
        rows, columns = (
            math.trunc((length + slack) / stride) + 1
            for length, stride in zip(self.plane, self.strides, strict=True)
        )
        return rows, columns

    @property
    def _span(self) -> int:
        return (self.size - 1) * self.dilation + 1

    @cached_property
    def _canvas(self) -> tuple[int, ...]:
        return tuple(
            max(length + self.padding * self.dilation, (count - 1) * stride + self._span)
            for length, count, stride in zip(self.plane, self.counts, self.strides, strict=True)
        )

    @property
    def _image(self) -> tuple[EllipsisType, slice, slice]:
        start = self.padding // 2 * self.dilation
        return ..., slice(start, start + self.plane[0]), slice(start, start + self.plane[1])
