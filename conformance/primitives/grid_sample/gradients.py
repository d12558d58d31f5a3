"""The two gradients, from `grad_output` shaped (batch, channels, points)."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.bounds import Bounded, OneOf
from conformance.bounds.pieces import joined
from conformance.primitives.grid_sample.coordinates import Coordinate, Mode
from conformance.primitives.grid_sample.sampling import Patch, offsets, spread
from conformance.primitives.grid_sample.stencils import SLOPES, Stencil


class InputGradient:
    """Each point adds its gradient to the pixels that it read, in any order."""

    def __init__(self, shape: tuple[int, ...], grad_output: Bounded, mode: Mode) -> None:
        self._shape, self._grad_output, self._mode = shape, grad_output, mode
        self._value, self._magnitude, self._carried, self._reads = (np.zeros(shape) for _ in range(4))
        self._unknown, self.disputed = np.zeros(shape, bool), np.zeros(shape, bool)

    def add(self, block: slice, stencils: Sequence[Stencil], disputed: Mask) -> None:
        scatter = _scatterer(self._shape, stencils)
        given, profile = self._grad_output[..., block], self._grad_output.profile
        known = np.isfinite(given.value) & np.isfinite(given.radius)
        gradient, radius = np.where(known, given.value, 0.0), np.where(known, given.radius, 0.0)
        read = _product(stencil.read for stencil in stencils)
        weight = _product(stencil.weight for stencil in stencils)
        reach = _product(np.abs(stencil.weight) + stencil.drift for stencil in stencils)
        weight_error = reach - np.abs(weight)
        if self._mode != "nearest":
            size = _product(stencil.size for stencil in stencils)
            slackened = _product(stencil.size + stencil.slack for stencil in stencils)
            weight_error += slackened - size + profile.storage.growth(len(stencils)) * slackened
            radius = radius + (len(stencils) + 1) * profile.underflow * (gradient != 0)
            reach = np.maximum(reach, read)  # an underflow does not shrink with the weight

        scatter(self._value, weight * gradient)
        scatter(self._magnitude, np.abs(weight * gradient))
        scatter(self._carried, weight_error * np.abs(gradient) + reach * radius)
        scatter(self._reads, read)
        for pixels, points in ((self._unknown, ~known), (self.disputed, disputed)):
            if points.any():
                scatter(pixels, (read > 0) & points)

    def total(self) -> Bounded:
        profile = self._grad_output.profile
        additions = np.maximum(self._reads - 1, 0)
        growth = np.expm1(additions * math.log1p(profile.accumulator.unit))
        grain = self._grad_output.grain if self._mode == "nearest" else 0.0
        terms = int(additions.max(initial=0)) + 1
        total = Bounded(self._value, self._carried, self._magnitude, profile, grain, terms)
        total = total.rounded(growth * (self._magnitude + self._carried), roundings=terms)
        return total.unspecified(self._unknown)


def grid_gradient(patch: Patch, coordinates: Sequence[Coordinate], grad_output: Bounded, mode: Mode) -> OneOf:
    """Shaped (batch, axes, points), with x first as in the grid."""
    batch, _, points = grad_output.shape
    if mode == "nearest":
        return OneOf((grad_output.like(np.zeros((batch, len(coordinates), points))),))
    sides_by_axis = [
        [
            (patch.differentiated(axis, slope) * grad_output).sum(1) * coordinate.axis.scale
            for slope in SLOPES[mode](coordinate, patch.stencils[axis])
        ]
        for axis, coordinate in enumerate(coordinates)
    ]
    options = (
        [sides[option % len(sides)] for sides in reversed(sides_by_axis)]
        for option in range(max(map(len, sides_by_axis)))
    )
    return OneOf(tuple(joined(parts, lambda arrays: np.stack(arrays, axis=1)) for parts in options))


def pixels_near(shape: tuple[int, ...], stencils: Sequence[Stencil], points: Mask) -> Mask:
    """The pixels that these points may read."""
    pixels = np.zeros(shape, bool)
    _scatterer(shape, stencils)(pixels, (_product(stencil.read for stencil in stencils) > 0) & points)
    return pixels


def _scatterer(shape: tuple[int, ...], stencils: Sequence[Stencil]) -> Callable[[Array, Array], None]:
    """A function that adds each tap's share to its pixel."""
    places, outside = offsets(shape, stencils)

    def scatter(sums: Array, shares: Array) -> None:
        inside = shares if outside is None else np.where(outside, sums.dtype.type(0), shares)
        np.add.at(sums.reshape(-1), places.ravel(), np.broadcast_to(inside, places.shape).ravel())

    return scatter


def _product(per_axis: Iterable[Array]) -> Floats:
    return np.asarray(math.prod(spread(per_axis)), np.float64)
