"""darknet's windows, and the ways in which its convolution departs from the usual one."""

import math
from dataclasses import dataclass

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Bounded
from conformance.dialects import DialectName
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.primitives.convolution import Convolution
from conformance.primitives.windows import Axes, Windows


def square_windows(plane: Axes, size: int, strides: Axes, padding: int, dilation: int = 1) -> Windows:
    """`padding` is the total over both sides. Dilation spreads it and the taps, but adds no window."""
    before = (padding // 2 * dilation,) * 2
    return Windows(
        plane, (size,) * 2, strides, (dilation,) * 2, before, counts(plane, strides, padding - size)
    )


def counts(plane: Axes, strides: Axes, slack: int) -> Axes:
    # C's division truncates toward zero, so a window that overhangs by less than a stride still counts.
    return tuple(math.trunc((side + slack) / step) + 1 for side, step in zip(plane, strides, strict=True))


@dataclass(frozen=True)
class Patches:
    shape: Axes
    windows: Windows
    groups: int
    # A 1×1 convolution takes the front of each group's buffer for its windows, whatever the stride.
    reads_front: bool
    is_undefined: bool

    @classmethod
    def of(
        cls,
        x: Bounded,
        weights: Bounded,
        strides: Axes,
        padding: int,
        groups: int,
        dialect: DialectName,
        dilation: int = 1,
    ) -> "Patches":
        plane, size = x.shape[2:], weights.shape[-1]
        windows = square_windows(plane, size, strides, 2 * padding, dilation)
        # The fork decides by the stride across alone.
        reads_front = size == 1 and (strides[1] == 1 or not DIALECTS[dialect].pointwise_subsamples)
        overruns = reads_front and math.prod(windows.counts) > math.prod(plane)
        # It gathers as many dilated windows as fit, then multiplies as if there were no dilation.
        fitting = counts(plane, strides, (2 * padding - size + 1) * dilation - 1)
        return cls(
            x.shape, windows, groups, reads_front and not overruns, overruns or fitting != windows.counts
        )

    def convolve(self, x: Bounded, weights: Bounded) -> Bounded:
        return self._defined(self._plain.convolve(x.moved(self._front), weights))

    def spread(self, delta: Bounded, weights: Bounded) -> Bounded:
        return self._defined(self._plain.spread(delta, weights).moved(self._whole))

    def correlate(self, x: Bounded, delta: Bounded) -> Bounded:
        return self._defined(self._plain.correlate(x.moved(self._front), delta))

    def front(self) -> Array:
        return self._whole(self._front(np.ones(self.shape))) > 0

    def padded(self) -> Array:
        """The positions whose window reaches into the padding."""
        return (self.windows.unfold(np.ones(self.windows.plane)) == 0).any(axis=(0, 1))

    @property
    def _plain(self) -> Convolution:
        windows = square_windows(self.windows.counts, 1, (1, 1), 0) if self.reads_front else self.windows
        return Convolution(windows, self.groups)

    def _front(self, image: Floats) -> Floats:
        shape = (*self.shape[:2], *self._plain.windows.plane)
        if shape == self.shape:
            return image
        return image.reshape(len(image), self.groups, -1)[..., : math.prod(shape[1:]) // self.groups].reshape(
            shape
        )

    def _whole(self, front: Floats) -> Floats:
        flat = front.reshape(len(front), self.groups, -1)
        rest = math.prod(self.shape[1:]) // self.groups - flat.shape[2]
        return np.pad(flat, [(0, 0), (0, 0), (0, rest)]).reshape(self.shape)

    def _defined(self, sums: Bounded) -> Bounded:
        return sums.unspecified(np.ones(sums.shape, bool)) if self.is_undefined else sums
