"""Normalisation by a mean and a variance. docs/reference/ops/torch.md derives the bounds."""

import math
from dataclasses import replace

import numpy as np

from conformance.arrays import Floats
from conformance.bounds import Bounded
from conformance.bounds.blocks import by_channel_blocks
from conformance.bounds.functions import SQRT_ULPS
from conformance.bounds.sums import DIVISION_ROUNDINGS, Reduced, average, count_of, summation_error
from conformance.primitives.convolution import per_channel

# E[x²] − E[x]² is a correct variance only until cancellation has cost it this share.
_MOST_CANCELLED = 2.0**-6
# Of each term of a variance: two differences, their product, and Welford's weighting.
_TERM_ROUNDINGS = 6
# The root, the reciprocal, and the sum with a rounded epsilon, which counts half.
_FACTOR_ROUNDINGS = 2 * SQRT_ULPS + DIVISION_ROUNDINGS
# A run's statistics are a single draw for the whole row, which the second test must still admit.
_SHARED = 1.5


def moments(x: Bounded, axes: Reduced, eps: float = 0.0, *, correction: int = 0) -> tuple[Bounded, Bounded]:
    """The mean and the variance over n − `correction`, with `axes` kept: by two passes, one, or Welford's."""
    x = x.settled()
    profile, count = x.profile, count_of(x.shape, axes)
    # In 16 bits the sum and the mean may be rounded, but not each term on its way there.
    mean = average(replace(x, profile=replace(profile, storage=profile.working)), axes).settled()
    stored = profile.steps(0, 1 if profile.is_typical else 3) * mean.magnitude + profile.underflow
    mean = replace(mean, profile=profile).widened(stored)
    variance = _mean_square(x, x.value - mean.value, axes, count - correction)
    if profile.probe:
        return mean, variance
    # One pass adds up the squares about zero, and takes the mean's square from them.
    squares = x.value * x.value
    about_zero = squares.sum(axes, keepdims=True)
    sizes = x.magnitude.sum(axes, keepdims=True)
    cancelled = profile.joint(
        summation_error(squares, about_zero, axes, profile) * (mean.value**2 * count / about_zero),
        summation_error(x.value, sizes, axes, profile) * 2 * mean.magnitude,
        profile.steps(3 * DIVISION_ROUNDINGS + 3, 0) * mean.value**2 * count,
    )
    cancelled = np.fmin(np.nan_to_num(cancelled / count), _MOST_CANCELLED * (variance.value + eps))
    # Two passes centre on the rounded mean, and Welford's on a running one.
    off_centre = mean.radius**2 + profile.steps(4, 0) * mean.magnitude * np.sqrt(variance.value)
    extra = profile.joint(cancelled, off_centre) * np.divide(count, count - correction)
    return mean, variance.widened(np.where(np.isfinite(variance.value), extra, 0.0))


def mean_square(x: Bounded, axes: Reduced) -> Bounded:
    return _mean_square(x, x.value, axes, count_of(x.shape, axes))


def _mean_square(x: Bounded, centred: Floats, axes: Reduced, divisor: int) -> Bounded:
    profile = x.profile
    squares = centred * centred
    total = squares.sum(axes, keepdims=True)
    if probe := profile.probe:
        return x.like(probe.total(total, lambda: total, count_of(x.shape, axes), "squares") / divisor)
    carried: Floats | float = 0.0
    if not x.is_exact:
        spread = (x.radius**2).sum(axes, keepdims=True)
        carried = 2 * (np.abs(centred) * x.radius).sum(axes, keepdims=True) + spread
        if profile.is_typical:  # equal values round alike, so this is not left to shrink with their number
            carried = carried / 2
    # In 16 bits the difference counts twice, then the square and the mean. The first three average out.
    own = profile.steps(_TERM_ROUNDINGS + DIVISION_ROUNDINGS, 2 if profile.is_typical else 4) * total
    radius = profile.joint(carried, summation_error(squares, total + carried, axes, profile), own)
    value = np.asarray(total / divisor)
    radius = np.where(np.isfinite(value), radius / divisor + 2 * profile.underflow, 0.0)
    # The squares are kept in the working format, so a 16-bit format's range does not limit them.
    is_lost = np.isfinite(total) & (total > profile.working.max) & profile.overflows
    is_lost |= np.isinf(x.radius).any(axes, keepdims=True)
    return Bounded(value, np.where(is_lost, np.inf, radius), np.nan_to_num(value, posinf=0.0), profile)


def inverse_deviation(variance: Bounded, eps: float) -> Bounded:
    """1 / √(variance + eps)."""
    profile, softened = variance.profile, variance.value + eps
    value = 1 / np.sqrt(softened)
    if probe := profile.probe:
        probe.epsilon(eps)
        return variance.like(value)
    doubt = profile.joint(variance.radius, profile.underflow * (eps != 0))
    # No rounding makes the variance much less than zero, so epsilon still holds the root up.
    lowest = np.maximum(softened - doubt, np.minimum(softened, eps) / 2)
    own = profile.steps(_FACTOR_ROUNDINGS, 3) * (_SHARED if profile.is_typical else 1) * value
    radius = np.where(np.isfinite(value), profile.joint(1 / np.sqrt(lowest) - value, own), 0.0)
    result = Bounded(value, radius, np.nan_to_num(value, posinf=0.0), profile)
    return result.unspecified(np.isinf(variance.radius) | np.isinf(value) | np.isinf(softened))


def rescaled(
    x: Bounded, mean: Bounded | None, factor: Bounded, weight: Bounded | None, bias: Bounded | None
) -> Bounded:
    """(x − mean) · factor · weight + bias, all broadcast to `x`, or folded into one product and one sum."""
    operands = [x.settled(), mean or x.lift(0.0), factor, weight or x.lift(1.0), bias or x.lift(0.0)]
    stored = 1 + sum(one is not None for one in (mean, weight))
    if len(x.shape) < 2:
        return _rescaled(operands, stored, bias is not None)
    # Blocks along the longest of the leading axes stay in cache.
    axis = int(np.argmax(x.shape[:-1] if len(x.shape) < 4 else x.shape[:-2]))
    rank, axis = len(x.shape) + (axis == 0), max(axis, 1)  # a new first axis spares a transposed copy
    turned = [
        one.reshape(*[1] * (rank - len(one.shape)), *one.shape).moved(lambda a: a.swapaxes(axis, 1))
        for one in operands
    ]

    def block(part: slice) -> Bounded:
        return _rescaled([one[:, part] if one.shape[1] > 1 else one for one in turned], stored, bool(bias))

    result = by_channel_blocks(block, turned[0].shape)
    return result.moved(lambda array: array.swapaxes(axis, 1).reshape(x.shape))


def _rescaled(operands: list[Bounded], stored: int, is_biased: bool) -> Bounded:
    x, mean, factor, weight, bias = operands
    profile = x.profile
    if profile.probe:
        return (x - mean) * factor * weight + bias
    gain, gain_size = factor.value * weight.value, factor.magnitude * weight.magnitude
    gain_error = profile.joint(
        factor.radius * (weight.magnitude + weight.radius), factor.magnitude * weight.radius
    )
    centred = x.value - mean.value
    value = centred * gain + bias.value
    spread = np.abs(centred)
    # Folded, the mean's share is rounded apart from x's: as the product, and in its sum with the bias.
    shift = profile.joint(mean.radius, profile.steps(2 * 4, 0) * mean.magnitude)
    errors = [
        (shift if x.is_exact else profile.joint(shift, x.radius)) * (gain_size + gain_error),
        spread * profile.joint(gain_error, profile.steps(4, stored) * (gain_size + gain_error)),
    ]
    if is_biased:
        errors += [profile.steps(1, 1) * np.abs(value), bias.radius + profile.steps(2, 1) * bias.magnitude]
    radius = profile.joint(*errors) + profile.underflow * (2 + weight.magnitude + gain_size)
    if math.isfinite(radius.max(initial=0)) and np.isfinite(value).all():
        return x.like(value, radius)
    # Folding turns an infinity into NaN, so only NaN is sure.
    is_open = np.isinf(value) | np.isinf(x.radius) | np.isinf(factor.radius) | np.isinf(mean.radius)
    return x.like(value, np.where(np.isnan(value), 0.0, radius)).unspecified(is_open)


def layer_norm(
    x: Bounded, axes: Reduced, weight: Bounded | None, bias: Bounded | None, eps: float
) -> Bounded:
    """`weight` and `bias` broadcast against `x`."""
    mean, variance = moments(x, axes, eps)
    return rescaled(x, mean, inverse_deviation(variance, eps), weight, bias)


def rms_norm(x: Bounded, axes: Reduced, weight: Bounded | None, eps: float) -> Bounded:
    return rescaled(x, None, inverse_deviation(mean_square(x, axes), eps), weight, None)


def group_norm(x: Bounded, groups: int, weight: Bounded | None, bias: Bounded | None, eps: float) -> Bounded:
    """`weight` and `bias` have a value for each channel. With a group for each, this is instance norm."""
    members = x.shape[1] // groups
    grouped = x.reshape(x.shape[0], groups, members, math.prod(x.shape[2:]))
    weight, bias = (one and one.reshape(groups, members, 1) for one in (weight, bias))
    return layer_norm(grouped, (2, 3), weight, bias, eps).reshape(*x.shape)


def batch_norm(
    x: Bounded, mean: Bounded, variance: Bounded, weight: Bounded | None, bias: Bounded | None, eps: float
) -> Bounded:
    """The others have a value for each channel."""
    weight, bias = (one and per_channel(one, x) for one in (weight, bias))
    # Folded ahead of time, the factor and the offset may be stored in 16 bits too.
    mean = mean.widened(x.profile.steps(0, 2 * 3) * mean.magnitude)
    return rescaled(x, per_channel(mean, x), per_channel(inverse_deviation(variance, eps), x), weight, bias)
