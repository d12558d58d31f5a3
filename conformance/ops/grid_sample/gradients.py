"""The two gradients, from `grad_output` shaped (batch, channels, points)."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.bounds import Bounded, OneOf
from conformance.bounds.pieces import joined
from conformance.ops.grid_sample.coordinates import Coordinate, Mode
from conformance.ops.grid_sample.sampling import Patch, offsets, spread
from conformance.ops.grid_sample.stencils import SLOPES, Stencil


def input_gradient(
    shape: tuple[int, ...], stencils: Sequence[Stencil], grad_output: Bounded, mode: Mode
) -> Bounded:
    """Each point adds its gradient to the pixels that it read, in any order."""
    scatter = _scatterer(shape, stencils)
    profile = grad_output.profile
    known = np.isfinite(grad_output.value) & np.isfinite(grad_output.radius)
    gradient, radius = np.where(known, grad_output.value, 0.0), np.where(known, grad_output.radius, 0.0)
    read = _product(stencil.read for stencil in stencils)
    weight = _product(stencil.weight for stencil in stencils)
    reach = _product(np.abs(stencil.weight) + stencil.drift for stencil in stencils)
    weight_error = reach - np.abs(weight)
    if mode != "nearest":
        size = _product(stencil.size for stencil in stencils)
        slackened = _product(stencil.size + stencil.slack for stencil in stencils)
        weight_error += slackened - size + profile.storage.growth(len(stencils)) * slackened
        radius = radius + (len(stencils) + 1) * profile.underflow * (gradient != 0)
        reach = np.maximum(reach, read)  # an underflow does not shrink with the weight

    magnitude = scatter(np.abs(weight * gradient))
    carried = scatter(weight_error * np.abs(gradient) + reach * radius)
    additions = np.maximum(scatter(read) - 1, 0)
    growth = np.expm1(additions * math.log1p(profile.accumulator.unit))
    grain = grad_output.grain if mode == "nearest" else 0.0
    terms = int(additions.max(initial=0)) + 1
    total = Bounded(scatter(weight * gradient), carried, magnitude, profile, grain, terms)
    total = total.rounded(growth * (magnitude + carried), roundings=terms)
    return total if known.all() else total.unspecified(scatter(read * ~known) > 0)


def grid_gradient(patch: Patch, coordinates: Sequence[Coordinate], grad_output: Bounded, mode: Mode) -> OneOf:
    """Shaped (batch, points, axes), with x first as in the grid."""
    batch, _, points = grad_output.shape
    if mode == "nearest":
        return OneOf((grad_output.like(np.zeros((batch, points, len(coordinates)))),))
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
    return OneOf(tuple(joined(parts, lambda arrays: np.stack(arrays, axis=-1)) for parts in options))


def pixels_near(shape: tuple[int, ...], stencils: Sequence[Stencil], points: Mask) -> Mask:
    """The pixels that these points may read."""
    if not points.any():
        return np.zeros(shape, bool)
    return _scatterer(shape, stencils)(_product(stencil.read for stencil in stencils) * points) > 0


def _scatterer(shape: tuple[int, ...], stencils: Sequence[Stencil]) -> Callable[[Array], Floats]:
    """A function that adds each tap's share to its pixel."""
    places = offsets(shape, stencils)
    padded = (*shape[:2], *(size + 1 for size in shape[2:]))

    def scatter(shares: Array) -> Floats:
        flat = np.broadcast_to(shares, places.shape).ravel()
        sums = np.bincount(places.ravel(), flat, minlength=math.prod(padded)).astype(np.float64)
        return sums.reshape(padded)[tuple(map(slice, shape))]

    return scatter


def _product(per_axis: Iterable[Array]) -> Floats:
    return np.asarray(math.prod(spread(per_axis)), np.float64)
