"""Reading an image through one stencil to an axis. Results are shaped (batch, channels, points)."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.bounds import Bounded, OneOf
from conformance.primitives.grid_sample.stencils import Stencil


def spread(per_axis: Iterable[Array]) -> list[Array]:
    """Give each axis's taps a dimension of their own, so that they broadcast to the whole patch."""
    arrays = list(per_axis)
    dimensions = range(len(arrays))
    return [
        np.expand_dims(array, tuple(other for other in dimensions if other != axis))
        for axis, array in enumerate(arrays)
    ]


def offsets(shape: tuple[int, ...], stencils: Sequence[Stencil]) -> tuple[Array, Mask | None]:
    """Each tap's place in the flat image; and which taps lie outside it and read a zero, if any do."""
    batch, channels, *sizes = shape
    place, outside = np.zeros((), np.intp), None
    for size, index in zip(sizes, spread(stencil.index for stencil in stencils), strict=True):
        if (beyond := index == size).any():
            index, outside = index - beyond, beyond if outside is None else outside | beyond
        place = place * size + index
    return place + math.prod(sizes) * np.arange(batch * channels).reshape(batch, channels, 1), outside


def contract(patch: Array, weights: Iterable[Array]) -> Floats:
    """The sum over all taps of the pixel times its weight on each axis."""
    for weight in weights:
        patch = np.einsum("t...,t...->...", patch, weight)
    return patch


def terms_of(stencils: Sequence[Stencil]) -> int:
    """The taps that one implementation adds up."""
    return math.prod(len(stencil.index) - 1 for stencil in stencils)


@dataclass(frozen=True, eq=False)
class Image:
    """What the blocks of points share, so that none of them passes over all the pixels."""

    pixels: Bounded

    @cached_property
    def values(self) -> Floats:
        return self.pixels.value.ravel()

    @cached_property
    def radii(self) -> Floats | None:
        return None if self.pixels.is_exact else self.pixels.radius.ravel()


@dataclass(frozen=True, eq=False)
class Patch:
    """The pixels around each point, shaped (taps, taps, …, batch, channels, points)."""

    image: Image
    stencils: Sequence[Stencil]

    def picked(self) -> OneOf:
        """The nearest pixel, or any of those that a tie leaves open."""
        # Ties are rare, so the second tap is gathered only on an axis that has one.
        stencils = [one if one.read[1].any() else replace(one, index=one.index[:1]) for one in self.stencils]
        near = Patch(self.image, stencils)
        pixels = replace(self.image.pixels, value=near._values, radius=near._radii, magnitude=near._sizes)
        return OneOf(tuple(pixels[taps] for taps in np.ndindex(pixels.shape[:-3])))

    def interpolated(self) -> OneOf:
        total = self._finite_sum(self.stencils)
        if not self._nonfinite.any():
            return OneOf((total.unspecified(self._reads(self._unknown)),))
        surely_weighted = [np.abs(each.weight) > each.drift + each.slack for each in self.stencils]
        weighted = contract(self._nonfinite * 1.0, surely_weighted)
        read = contract(self._nonfinite * 1.0, (stencil.read for stencil in self.stencils))
        total = total.unspecified((read > weighted) | self._reads(self._unknown))
        pixels = np.where(math.prod(spread(surely_weighted)), self._values, 0.0)
        product = contract(pixels, (stencil.weight for stencil in self.stencils))
        radius = np.where((weighted > 0) & np.isfinite(total.radius), 0.0, total.radius)
        # Products keep an infinity, which a + (b − a)·t turns into NaN.
        values = (np.where(weighted > 0, result, total.value) for result in (product, np.nan))
        return OneOf(tuple(replace(total, value=value, radius=radius) for value in values))

    def differentiated(self, axis: int, slope: Stencil) -> Bounded:
        stencils = [slope if other == axis else stencil for other, stencil in enumerate(self.stencils)]
        return self._finite_sum(stencils).unspecified(self._reads(self._nonfinite | self._unknown))

    def _finite_sum(self, stencils: Sequence[Stencil]) -> Bounded:
        value = contract(self._finite, (stencil.weight for stencil in stencils))
        magnitude = contract(self._sizes, (stencil.size for stencil in stencils))
        terms, profile = terms_of(stencils), self.image.pixels.profile
        slackened = contract(self._sizes, (stencil.size + stencil.slack for stencil in stencils))
        rounding = slackened - magnitude + profile.storage.growth(terms - 1 + len(stencils)) * slackened
        total = Bounded(value, self._carried(stencils), magnitude, profile, terms=terms)
        return total.rounded(rounding, roundings=terms * (len(stencils) + 1))

    def _carried(self, stencils: Sequence[Stencil]) -> Floats:
        """The coordinates' errors times the steps between neighbouring pixels, and the pixels' own errors."""
        reaches = [np.abs(stencil.weight) + stencil.drift for stencil in stencils]
        carried = np.zeros(self._values.shape[-3:])
        for axis, stencil in enumerate(stencils):
            between = np.minimum(stencil.drift[1:], stencil.drift[:-1])
            carried += contract(self._steps[axis], [*reaches[:axis], between, *reaches[axis + 1 :]])
        if self.image.radii is not None:
            carried += contract(np.where(self._unknown, 0.0, self._radii), reaches)
        return carried

    def _reads(self, pixels: Mask) -> Mask:
        if not pixels.any():
            return np.zeros(pixels.shape[-3:], bool)
        return contract(pixels * 1.0, (stencil.read for stencil in self.stencils)) > 0

    def _gathered(self, flat: Floats) -> Floats:
        places, outside = offsets(self.image.pixels.shape, self.stencils)
        pixels = flat.take(places)
        if outside is not None:
            np.copyto(pixels, 0.0, where=outside)
        return pixels

    @cached_property
    def _values(self) -> Floats:
        return self._gathered(self.image.values)

    @cached_property
    def _radii(self) -> Floats:
        if self.image.radii is not None:
            return self._gathered(self.image.radii)
        return np.broadcast_to(0.0, self._values.shape)

    @cached_property
    def _unknown(self) -> Mask:
        return np.isinf(self._radii)

    @cached_property
    def _nonfinite(self) -> Mask:
        return ~np.isfinite(self._values)

    @cached_property
    def _finite(self) -> Floats:
        return np.where(self._nonfinite, 0.0, self._values) if self._nonfinite.any() else self._values

    @cached_property
    def _sizes(self) -> Floats:
        return np.abs(self._finite)

    @cached_property
    def _steps(self) -> list[Floats]:
        return [np.abs(np.diff(self._finite, axis=axis)) for axis in range(len(self.stencils))]
