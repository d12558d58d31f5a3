"""Along one axis: the pixels that a sample may read, their weights, and how wrong a weight may be.

docs/reference/ops/grid-sample.md derives the constants.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.primitives.grid_sample.coordinates import Coordinate, Mode

A = -0.75

# A weight's absolute error, in roundings. The outer cubic is a small difference of terms as large as 15.
_LINEAR_SLACK = 4
_INNER_CUBIC_SLACK = 24
_OUTER_CUBIC_SLACK = 68
# The largest first and second derivatives of a cubic weight, and of any sum of the leading ones.
_CUBIC_SLOPE = 1.35
_CUBIC_CURVATURE = 4.5


class Kernel(NamedTuple):
    """What holds along one axis wherever in its cell a point lies."""

    reach: float  # the farthest that a tap is from the point
    overshoot: float  # the largest sum of the weights' magnitudes
    weights: float  # the largest sum of what the arithmetic's roundings are charged to
    slacks: tuple[int, ...]  # each weight's error, in roundings


KERNELS: dict[Mode, Kernel] = {
    "nearest": Kernel(0.5, 1.0, 1.0, ()),
    "bilinear": Kernel(1.0, 1.0, 2.0, (_LINEAR_SLACK,) * 2),
    "bicubic": Kernel(2.0, 1 - A / 2, 1 - A / 2, (_INNER_CUBIC_SLACK, _OUTER_CUBIC_SLACK) * 2),
}


@dataclass(frozen=True, eq=False)
class Stencil:
    """Arrays shaped (taps, batch, 1, points). There is one tap to spare, for rounding into the next cell."""

    index: Array
    read: Mask  # whether any correct implementation reads the tap, if only under a zero weight
    weight: Floats
    drift: Floats  # how much the coordinate's rounding can change the weight
    size: Floats  # what the arithmetic's roundings are charged to
    slack: Floats  # the error of evaluating the weight


def nearest(coordinate: Coordinate) -> Stencil:
    """Two taps: the nearest pixel, with ties to even, and the other one that rounding could pick."""
    position = coordinate.position
    chosen = np.rint(position)
    in_doubt = 0.5 - np.abs(position - chosen) <= coordinate.radius
    other = chosen
    if in_doubt.any():
        in_doubt &= ~coordinate.exact
        other = chosen + np.sign(position - chosen) * in_doubt
    index = coordinate.axis.index(np.array([chosen, other]))
    weight, drift, slack = np.zeros((3, *index.shape))
    weight[0], drift[:] = 1.0, in_doubt
    return Stencil(index, (weight > 0) | in_doubt, weight, drift, weight, slack)


def linear(coordinate: Coordinate) -> Stencil:
    taps, distance, read = _window(coordinate, reach=1)
    weight = np.maximum(1 - distance, 0)
    # In a + (b − a)·t and its kin a pixel's roundings do not shrink with its weight.
    size = read.astype(np.float64)
    slack = size * coordinate.x.profile.storage.growth(_LINEAR_SLACK)
    return Stencil(coordinate.axis.index(taps), read, weight, size * coordinate.radius, size, slack)


def cubic(coordinate: Coordinate) -> Stencil:
    taps, distance, read = _window(coordinate, reach=2)
    inner = ((A + 2) * distance - (A + 3)) * distance**2 + 1
    outer = A * (distance - 1) * (distance - 2) ** 2
    weight = np.where(distance <= 1, inner, outer) * (distance < 2)
    drift = read * (_CUBIC_SLOPE * coordinate.radius)
    growth = coordinate.x.profile.storage.growth
    surely_inner = distance + coordinate.radius < 1
    slack = np.where(surely_inner, growth(_INNER_CUBIC_SLACK), growth(_OUTER_CUBIC_SLACK)) * read
    return Stencil(coordinate.axis.index(taps), read, weight, drift, np.abs(weight) + drift, slack)


def linear_slopes(coordinate: Coordinate, stencil: Stencil) -> list[Stencil]:
    """The weights' derivative; near a kink, also on its left, on it and on its right."""
    taps, _, _ = _window(coordinate, reach=1)

    def slope_at(pixel: Floats) -> Stencil:
        position, direction = coordinate.axis.padded(pixel)
        left = np.floor(position)
        weight = direction * (taps == left + 1) - direction * (taps == left)
        return replace(stencil, weight=weight, drift=np.zeros_like(weight))

    pixel, kink = coordinate.pixel, np.rint(coordinate.pixel)
    in_doubt = (np.abs(pixel - kink) <= coordinate.error) & ~coordinate.exact
    sides = (-0.5, 0.0, 0.5) if in_doubt.any() else ()
    return [slope_at(pixel), *(slope_at(np.where(in_doubt, kink + side, pixel)) for side in sides)]


def cubic_slopes(coordinate: Coordinate, stencil: Stencil) -> list[Stencil]:
    """The weights' derivative, which is continuous."""
    taps, distance, read = _window(coordinate, reach=2)
    inner = (3 * (A + 2) * distance - 2 * (A + 3)) * distance
    outer = A * (distance - 2) * (3 * distance - 4)
    weight = np.where(distance <= 1, inner, outer) * (distance < 2) * np.sign(coordinate.position - taps)
    drift = read * (_CUBIC_CURVATURE * coordinate.radius)
    return [replace(stencil, weight=weight, drift=drift, size=np.where(read, _CUBIC_SLOPE, 0.0))]


def _window(coordinate: Coordinate, reach: int) -> tuple[Floats, Floats, Mask]:
    taps = np.rint(coordinate.position) + np.arange(-reach, reach + 1.0).reshape(-1, 1, 1, 1)
    distance = np.abs(coordinate.position - taps)
    return taps, distance, distance <= reach + coordinate.radius


STENCILS: dict[Mode, Callable[[Coordinate], Stencil]] = {
    "nearest": nearest,
    "bilinear": linear,
    "bicubic": cubic,
}
SLOPES: dict[Mode, Callable[[Coordinate, Stencil], list[Stencil]]] = {
    "bilinear": linear_slopes,
    "bicubic": cubic_slopes,
}
