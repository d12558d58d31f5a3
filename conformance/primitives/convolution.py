"""A convolution and its two gradients as matrix products."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Bounded
from conformance.bounds.products import sum_of_products
from conformance.dialects import DIALECTS, DialectName
from conformance.primitives.fast_convolution import Product, allow_fast_methods
from conformance.primitives.windows import Windows

_BAND_POSITIONS = 1024


@dataclass(frozen=True)
class Patches:
    """The input as one matrix [terms, positions] for each batch item and group."""

    shape: tuple[int, ...]
    windows: Windows
    groups: int
    # A 1×1 convolution takes the front of each group's buffer for that matrix, whatever the stride.
    reads_front: bool

    @classmethod
    def of(
        cls,
        x: Bounded,
        weights: Bounded,
        strides: tuple[int, int],
        padding: int,
        groups: int,
        dialect: DialectName,
        dilation: int = 1,
    ) -> "Patches":
        size = weights.shape[-1]
        # The fork decides by the stride across alone.
        reads_front = size == 1 and (strides[1] == 1 or not DIALECTS[dialect].pointwise_subsamples)
        windows = Windows(x.shape[2:], size, strides, 2 * padding, dilation)
        windows.check_fit()
        return cls(x.shape, windows, groups, reads_front)

    def convolve(self, x: Bounded, weights: Bounded) -> Bounded:
        def form(image: Floats, kernels: Floats) -> Floats:
            kernels = self._grouped(kernels)
            sums = np.empty((len(image), *kernels.shape[:2], self._matrix[3]), np.result_type(image, kernels))
            for positions, columns in self._bands(image):
                np.matmul(kernels, columns, out=sums[..., positions])
            return sums.reshape(len(image), -1, *self.windows.counts)

        return self._allowing(sum_of_products(form, x, weights, terms=self._matrix[2]), "output", x, weights)

    def spread(self, delta: Bounded, weights: Bounded) -> Bounded:
        """The gradient of the input."""

        def form(deltas: Floats, kernels: Floats) -> Floats:
            return self._scatter(self._grouped(kernels).mT @ self._by_position(deltas))

        terms = weights.shape[0] // self.groups * self.windows.overlap
        return self._allowing(sum_of_products(form, delta, weights, terms), "input gradient", delta, weights)

    def correlate(self, x: Bounded, delta: Bounded) -> Bounded:
        """The gradient of the weights."""

        def form(image: Floats, deltas: Floats) -> Floats:
            return (self._by_position(deltas) @ self._gather(image).mT).sum(axis=0)

        sums = sum_of_products(form, x, delta, terms=self.shape[0] * self._matrix[3])
        return self._allowing(sums, "weight gradient", x, delta)

    def front(self) -> Array:
        return self._scatter(np.ones(self._matrix)) > 0

    def padded(self) -> Array:
        """The positions whose window reaches into the padding."""
        return (self.windows.unfold(np.ones(self.windows.plane)) == 0).any(axis=(0, 1))

    @property
    def _is_undefined(self) -> bool:
        """The fork gathers as many dilated windows as fit, then multiplies as if there were no dilation."""
        return self._overruns or self.windows.counts != self.windows.dilated_counts

    @cached_property
    def _matrix(self) -> tuple[int, int, int, int]:
        terms = self.shape[1] // self.groups * self.windows.size**2
        return self.shape[0], self.groups, terms, math.prod(self.windows.counts)

    @property
    def _overruns(self) -> bool:
        return self.reads_front and self._matrix[3] > math.prod(self.windows.plane)

    def _allowing(self, sums: Bounded, product: Product, data: Bounded, other: Bounded) -> Bounded:
        if self._is_undefined:
            return sums.unspecified(np.ones(sums.shape, bool))
        return allow_fast_methods(sums, product, data, other, self.windows, self.groups)

    def _grouped(self, kernels: Floats) -> Floats:
        return kernels.reshape(self.groups, -1, self._matrix[2])

    def _by_position(self, deltas: Floats) -> Floats:
        return deltas.reshape(*self._matrix[:2], -1, self._matrix[3])

    def _gather(self, image: Floats) -> Floats:
        if self.reads_front and not self._overruns:
            return image.reshape(*self._matrix[:2], -1)[..., : math.prod(self._matrix[2:])].reshape(
                self._matrix
            )
        return self.windows.unfold(image).reshape(self._matrix)

    def _bands(self, image: Floats) -> Iterator[tuple[slice, Floats]]:
        """The matrix a few output rows at a time, since the whole is the image many times over."""
        if self.reads_front:
            yield slice(None), self._gather(image)
            return
        cells, (rows, columns) = self.windows.unfold(image), self.windows.counts
        step = math.ceil(_BAND_POSITIONS / columns)
        for top in range(0, rows, step):
            band = cells[..., top : top + step, :].reshape(*self._matrix[:3], -1)
            yield slice(top * columns, (top + step) * columns), band

    def _scatter(self, matrices: Floats) -> Floats:
        if self.reads_front and not self._overruns:
            image = np.zeros(self.shape)
            image.reshape(*self._matrix[:2], -1)[..., : math.prod(self._matrix[2:])] = matrices.reshape(
                *self._matrix[:2], -1
            )
            return image
        size = self.windows.size
        return self.windows.fold(matrices.reshape(*self.shape[:2], size, size, *self.windows.counts))
