"""A formula that only adds and multiplies by a constant for each channel, in one step over a large tensor.

While nothing is exact and nothing overflows, the rules of `Bounded` make such a formula's radius and
magnitude linear in those of its input. So the formula is run on the corners of a box, and the elements
inside it are interpolated between them.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from conformance.bounds.blocks import BLOCK_ELEMENTS
from conformance.bounds.bounded import Bounded
from conformance.bounds.profile import SINGLE


def affine(formula: Callable[[Bounded, slice], Bounded], x: Bounded) -> Callable[[slice], Bounded]:
    """For a slice of axis 1, what `formula` makes of those channels of `x`."""

    def stepwise(channels: slice) -> Bounded:
        return formula(x[:, channels], channels)

    if x.profile.probe:
        return stepwise
    # Interpolating rounds a few more times in float64, which only a narrower format does not notice.
    if x.value.size <= BLOCK_ELEMENTS or x.profile.storage.bits > SINGLE.bits or x.profile.is_typical:
        return stepwise
    least, most = x.profile.storage.min_subnormal, math.sqrt(x.profile.storage.max)
    corners = formula(_corners(x, least, most), slice(None))
    if not (np.isfinite(corners.value).all() and np.isfinite(corners.radius).all()):
        return stepwise

    origin, larger, wider = corners[0], corners[1], corners[2]
    value_slope = (larger.value - origin.value) / most
    magnitude_slope = (larger.magnitude - origin.magnitude) / most
    rounding_slope = (larger.radius - origin.radius) / most
    carrying_slope = (wider.radius - origin.radius) / (most - least)
    radius_offset = origin.radius - least * carrying_slope

    def interpolated(channels: slice) -> Bounded:
        part = x[:, channels]
        is_inside = least <= part.radius.min() and max(part.radius.max(), part.magnitude.max()) <= most
        if not (is_inside and np.isfinite(part.value).all()):
            return stepwise(channels)
        radius = part.magnitude * rounding_slope[channels] + part.radius * carrying_slope[channels]
        return Bounded(
            part.value * value_slope[channels] + origin.value[channels],
            radius + radius_offset[channels],
            part.magnitude * magnitude_slope[channels] + origin.magnitude[channels],
            corners.profile,
            corners.grain,
            corners.terms,
        )

    return interpolated


def _corners(x: Bounded, least: float, most: float) -> Bounded:
    """As a batch of four. The last only shows whether anything in the box overflows."""
    channels = np.ones((x.shape[1], *[1] * (len(x.shape) - 2)))
    sizes, radii = np.multiply.outer([[0, most, 0, most], [least, least, most, most]], channels)
    return replace(x, value=sizes, radius=radii, magnitude=sizes)
