"""Reading pixels under weights, and adding gradients back to them, with bounds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.bounds import Bounded
from conformance.frameworks.torch.mistakes.grid_sample.taps import Weights
from conformance.primitives.grid_sample.sampling import contract, spread


@dataclass(frozen=True, eq=False)
class Memory:
    """The image as C sees it. Results are shaped (batch, channels, points)."""

    image: Bounded
    within_plane: Callable[[Floats, int], Floats]  # the offset that is read, from the right one and the area
    # Whether it surely multiplies all that it reads, even under a zero weight or in the guard zones' NaN.
    multiplies_all: bool = False

    def places(self, axes: Sequence[Weights]) -> Array:
        """Flat indices, then one that stands for a zero and one for memory outside the tensor."""
        batch, channels, *sizes = self.image.shape
        offset, area, count = np.zeros(()), math.prod(sizes), self.image.value.size
        for size, index in zip(sizes, spread(axis.indices for axis in axes), strict=True):
            offset = offset * size + index
        place = self.within_plane(offset, area) + area * np.arange(batch * channels).reshape(batch, -1, 1)
        stray = np.where(np.isnan(place), count, count + 1)
        return np.where((place >= 0) & (place < count), place, stray).astype(np.intp)

    def read(self, axes: Sequence[Weights]) -> list[Bounded]:
        """The weighted sum; several, where ports treat a pixel that is not finite in several ways."""
        pixels, radii = (array[self.places(axes)] for array in self._flat)
        is_finite, weights = np.isfinite(pixels), [axis.value for axis in axes]
        finite = np.where(is_finite, pixels, 0.0)
        magnitude = contract(np.abs(finite), map(np.abs, weights))
        reach = contract(np.abs(finite) + radii, (np.abs(axis.value) + axis.error for axis in axes))
        terms, profile = math.prod(map(len, weights)), self.image.profile
        total = Bounded(contract(finite, weights), reach - magnitude, magnitude, profile)
        total = total.rounded(profile.storage.growth(terms + len(axes)) * reach, terms * (len(axes) + 1))
        if is_finite.all():
            return [total]
        # Products keep an infinity, a + (b − a)·t makes it NaN, and a zero weight may be skipped.
        product = contract(pixels, weights)
        nested = np.where(np.isfinite(product), product, np.nan)
        if self.multiplies_all:
            return [replace(total, value=value) for value in (product, nested)]
        weighted = contract(~is_finite * 1.0, (np.abs(axis.value) > axis.error for axis in axes)) > 0
        surely = math.prod(spread(np.abs(axis.value) > axis.error for axis in axes))
        skipping = np.where(weighted, contract(np.where(surely, pixels, 0.0), weights), total.value)
        return [replace(total, value=value) for value in (product, nested, skipping)]

    def scatter(self, axes: Sequence[Weights], gradient: Bounded, kept: Callable[[Array], Mask]) -> Bounded:
        """Shaped as the image. `kept` tells from their places which shares arrive."""
        places, count, profile = self.places(axes), self.image.value.size, gradient.profile
        places = np.where(kept(places), places, count)

        def add_up(shares: Array) -> Floats:
            sums = np.bincount(places.ravel(), np.broadcast_to(shares, places.shape).ravel(), count + 2)
            return sums[:count].reshape(self.image.shape).astype(np.float64)

        shares = math.prod(spread(axis.value for axis in axes)) * gradient.value
        widest = math.prod(spread(np.abs(axis.value) + axis.error for axis in axes))
        magnitude = add_up(np.abs(shares))
        reach = add_up(widest * (np.abs(gradient.value) + gradient.radius))
        terms = int(add_up(np.ones(())).max())
        total = Bounded(add_up(shares), reach - magnitude, magnitude, profile)
        total = total.rounded(profile.storage.growth(terms + len(axes)) * reach, terms * (len(axes) + 1))
        return total.unspecified(~np.isfinite(reach))

    @cached_property
    def _flat(self) -> tuple[Floats, Floats]:
        doubt = 0 if self.multiplies_all else np.inf
        return np.append(self.image.value, [0, np.nan]), np.append(self.image.radius, [0, doubt])
