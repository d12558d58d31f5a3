"""The activations that are straight lines in places. All pass NaN on."""

from dataclasses import replace

import numpy as np

from conformance.bounds import Bounded
from conformance.bounds.pieces import where
from conformance.bounds.sums import DIVISION_ROUNDINGS
from conformance.primitives.sigmoids import OwnError, curve

# exp(x) − 1 is as good as its `exp`, and then come two factors, each a constant and a product.
_ELU_ERROR = OwnError(8, 6, 1, 4)
_SOFTPLUS_ERROR = OwnError(16, 8, 2, 3)
# As x + log(1 + e⁻ˣ), which OpenVINO has, it cancels below zero: by this many roundings of x, until e⁻ˣ ends.
_SOFTPLUS_CANCELLATION, _EXP_RANGE = 3, 89


def clip(x: Bounded, low: float = -np.inf, high: float = np.inf) -> Bounded:
    """Where the limits cross, `high` wins."""
    value = np.asarray(np.minimum(np.maximum(x.value, low), high))
    if x.profile.probe:
        return x.like(value)
    is_inside = value == x.value
    radius = x.radius
    if not x.is_exact:
        is_clear = np.abs(x.value - value) > x.doubt
        radius = np.where(is_clear, 0.0, radius)
    grain = x.grain
    for limit in filter(np.isfinite, (low, high)):
        stored = x.lift(float(limit))
        grain = min(grain, stored.grain)
        if stored.radius:
            radius = np.where(np.abs(value - limit) <= radius + stored.radius, radius + stored.radius, radius)
    magnitude = np.where(is_inside, x.magnitude, np.nan_to_num(np.abs(value)))
    return replace(x, value=value, radius=radius, magnitude=magnitude, grain=grain)


def relu(x: Bounded) -> Bounded:
    return clip(x, 0.0)


def leaky(x: Bounded, slope: "float | Bounded") -> Bounded:
    """x above zero, and `slope` times it below."""
    if isinstance(slope, Bounded) or not 0 < slope <= 1:
        below = x.settled() * x.lift(slope)
        either = replace(where(x.value > 0, x, below), radius=np.maximum(x.radius, below.radius))
        return where(x.may_cross(0), either, where(x.value > 0, x, below))
    if x.profile.probe:
        return x.like(np.maximum(x.value, slope * x.value))
    # The same in a fraction of the passes over memory. Against a constant, `clip` is quicker than `maximum`.
    gain = np.asarray(x.value > -x.doubt, np.float64).clip(slope, 1.0)
    depth = (x.radius - x.value).clip(0.0, np.inf)
    # The constant is rounded, and then the product.
    radius = gain * x.radius + depth * (slope * x.profile.storage.growth(2))
    radius += (depth > 0) * x.profile.underflow
    if not radius.max(initial=0) < np.inf:
        radius = np.where(np.isfinite(x.value), radius, x.radius)
    value = np.maximum(x.value, slope * x.value)
    return replace(x, value=value, radius=radius, magnitude=gain * x.magnitude, grain=0.0)


def elu(x: Bounded, alpha: float = 1.0, scale: float = 1.0, width: float = 1.0) -> Bounded:
    """scale · x above zero, and scale · alpha · (exp(x / width) − 1) below."""
    profile, factor = x.profile, abs(scale * alpha)
    exponent = np.minimum(x.value, 0) / width
    rise = np.expm1(exponent)
    shift = x.radius / abs(width)
    if width != 1:
        shift = shift + profile.steps(DIVISION_ROUNDINGS + 1, 2) * np.fmin(np.abs(exponent), 1000)
    growth = np.maximum(rise + 1, 1)  # above 1 only under a negative width
    own = _ELU_ERROR.at(np.abs(rise), profile) * growth
    carried = np.fmin((rise + 1) * np.expm1(shift), np.inf if width < 0 else shift)
    below = x.like(scale * alpha * rise, factor * (own + carried)).unspecified(np.isinf(x.radius))
    above = x * scale
    chosen = where(x.value > 0, above, below)
    return replace(chosen, radius=np.where(x.may_cross(0), above.radius + below.radius, chosen.radius))


def softplus(x: Bounded, beta: float = 1.0) -> Bounded:
    """log(1 + exp(beta · x)) / beta."""
    value = np.logaddexp(0, beta * x.value)
    if x.profile.probe:
        x.profile.probe.exponential(beta * x.value)
    own = _SOFTPLUS_ERROR.at(value, x.profile)
    own = own + _SOFTPLUS_CANCELLATION * x.profile.working.unit * np.clip(-beta * x.value, 0, _EXP_RANGE)
    if beta != 1:  # the two scalings, of which the first counts by at most the result or 1
        own = x.profile.joint(own, x.profile.steps(DIVISION_ROUNDINGS + 3, 4) * value)
    carried = 0.0 if x.is_exact else x.radius / (1 + np.exp(-beta * x.value - abs(beta) * x.radius))
    return curve(x, value / beta, own / abs(beta), carried)


def hard_sigmoid(x: Bounded, slope: float = 1 / 6, offset: float = 0.5) -> Bounded:
    """slope · x + offset, clipped to [0, 1]. The slope may be applied last, as in relu6(x + 3) / 6."""
    profile, line = x.profile, x.value * slope + offset
    terms = profile.joint(np.fmin(np.abs(x.value * slope), 1 + abs(offset)), abs(offset))
    error = abs(slope) * x.radius + profile.steps(3, 1) * terms
    value = np.clip(line, 0, 1)
    near = np.where(np.abs(line - value) > error + abs(slope) * (x.doubt - x.radius), 0.0, error)
    return curve(x, value, profile.joint(near, profile.steps(DIVISION_ROUNDINGS, 2) * value), 0.0)


def hard_swish(x: Bounded) -> Bounded:
    """At −∞ the formula gives NaN and the limit is 0, so that is left open."""
    return (x.settled() * hard_sigmoid(x)).unspecified(np.isneginf(x.value))


def softsign(x: Bounded) -> Bounded:
    """At ±∞ the formula gives NaN and the limit is ±1, so that is left open."""
    value = x.value / (1 + np.abs(x.value))
    own = x.profile.steps(DIVISION_ROUNDINGS + 1, 3) * np.abs(value) + x.profile.underflow
    carried = x.radius / (1 + np.fmax(np.abs(x.value) - x.radius, 0)) ** 2
    return curve(x, value, own, carried).unspecified(np.isinf(x.value))
