"""A convolution over any number of axes, and its two gradients, as matrix products."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from conformance.arrays import Floats
from conformance.bounds import Bounded
from conformance.bounds.products import sum_of_products
from conformance.errors import InputError
from conformance.primitives.fast_convolution import allow_fast_methods
from conformance.primitives.windows import Axes, Windows, spans

_BAND_POSITIONS = 1024


def transposed_convolution(
    x: Bounded, weights: Bounded, strides: Axes, dilations: Axes, before: Axes, after: Axes, groups: int = 1
) -> Bounded:
    """Weights are [channels, filters / groups, *kernel]. The padding trims, or if negative adds zeros."""
    kernel = weights.shape[2:]
    axes = zip(x.shape[2:], strides, spans(kernel, dilations), before, after, strict=True)
    plane = tuple((length - 1) * stride + span - low - high for length, stride, span, low, high in axes)
    if min(plane) < 1:
        raise InputError("the padding leaves nothing of the output")
    zeros = [max(-low, 0) for low in before]
    reached = tuple(length - extra for length, extra in zip(plane, zeros, strict=True))
    windows = Windows(reached, kernel, strides, dilations, tuple(max(low, 0) for low in before), x.shape[2:])
    sums = Convolution(windows, groups).spread(x, weights)
    # The usual kernel adds the taps up in the output itself, so in 16 bits each rounds.
    if x.profile.is_narrow:
        sums = sums.widened(x.profile.storage.growth(windows.overlap - 1) * sums.magnitude)
    widths = [(0, 0), (0, 0), *((extra, 0) for extra in zeros)]
    return sums.moved(lambda array: np.pad(array, widths)) if any(zeros) else sums


def per_channel(vector: Bounded, x: Bounded) -> Bounded:
    """Shaped to broadcast along axis 1 of `x`."""
    return vector.reshape(-1, *[1] * (len(x.shape) - 2))


@dataclass(frozen=True)
class Convolution:
    """The input is [batch, channels, *plane], and the weights [filters, channels / groups, *kernel]."""

    windows: Windows
    groups: int = 1

    def convolve(self, x: Bounded, weights: Bounded) -> Bounded:
        def form(image: Floats, kernels: Floats) -> Floats:
            kernels = self._grouped(kernels)
            shape = (len(image), *kernels.shape[:2], math.prod(self.windows.counts))
            sums = np.empty(shape, np.result_type(image, kernels))
            for positions, columns in self._bands(image):
                np.matmul(kernels, columns, out=sums[..., positions])
            return sums.reshape(len(image), weights.shape[0], *self.windows.counts)

        sums = sum_of_products(form, x, weights, terms=math.prod(weights.shape[1:]))
        return allow_fast_methods(sums, "output", x, weights, self.windows, self.groups)

    def spread(self, delta: Bounded, weights: Bounded) -> Bounded:
        """The gradient of the input, which is also the transposed convolution."""

        def form(deltas: Floats, kernels: Floats) -> Floats:
            cells = self._grouped(kernels).mT @ self._by_position(deltas)
            shape = (len(deltas), weights.shape[1] * self.groups, *self.windows.kernel, *self.windows.counts)
            return self.windows.fold(cells.reshape(shape))

        sums = sum_of_products(form, delta, weights, weights.shape[0] // self.groups * self.windows.overlap)
        return allow_fast_methods(sums, "input gradient", delta, weights, self.windows, self.groups)

    def correlate(self, x: Bounded, delta: Bounded) -> Bounded:
        """The gradient of the weights, as [groups, filters / groups, terms]."""

        def form(image: Floats, deltas: Floats) -> Floats:
            return (self._by_position(deltas) @ self._by_position(self.windows.unfold(image)).mT).sum(axis=0)

        sums = sum_of_products(form, x, delta, terms=x.shape[0] * math.prod(self.windows.counts))
        return allow_fast_methods(sums, "weight gradient", x, delta, self.windows, self.groups)

    def _grouped(self, kernels: Floats) -> Floats:
        return kernels.reshape(self.groups, len(kernels) // self.groups, math.prod(kernels.shape[1:]))

    def _by_position(self, array: Floats) -> Floats:
        """[batch, groups, the rest, positions]."""
        rank = len(self.windows.plane)
        rest = math.prod(array.shape[1:-rank]) // self.groups
        return array.reshape(len(array), self.groups, rest, math.prod(array.shape[-rank:]))

    def _bands(self, image: Floats) -> Iterator[tuple[slice, Floats]]:
        """The windows a few output rows at a time, since all of them are the image many times over."""
        if self.windows.taps == 1 and self.windows.canvas == self.windows.counts == self.windows.plane:
            yield slice(None), self._by_position(image)
            return
        cells, (rows, *others) = self.windows.unfold(image), self.windows.counts
        axis = -len(self.windows.counts)
        step = math.ceil(_BAND_POSITIONS / (width := math.prod(others)))
        for top in range(0, rows, step):
            band = np.moveaxis(np.moveaxis(cells, axis, 0)[top : top + step], 0, axis)
            yield slice(top * width, (top + step) * width), self._by_position(band)
