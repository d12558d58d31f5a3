"""Resizing, one axis at a time: nearest, linear and cubic, with or without antialiasing.

The bound also holds for a kernel that takes all axes at once. docs/reference/ops/torch.md derives it.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Bounded, OneOf, Profile
from conformance.bounds.profile import Format
from conformance.errors import InputError
from conformance.spec.draw import MAX_ELEMENTS

Alignment = Literal["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
Rounding = Literal["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]

_ROUNDINGS: dict[Rounding, Callable[[Floats], Floats]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda position: np.ceil(position - 0.5),
    "round_prefer_ceil": lambda position: np.floor(position + 0.5),
}
# The step as an approximate quotient (6) of a rounded factor, its product with the index, and two sums.
_POSITION_ROUNDINGS = 10


@dataclass(frozen=True)
class Samples:
    """Sample i of `count` lies at start + i·step, where the input's own lie at 0, 1, 2 and so on."""

    count: int
    start: float
    step: float
    coordinates: Format | None = None  # what positions are computed in, if not the profile's working format
    reach: float = 0.0  # the size of the terms that cancel in a position, if any do

    @classmethod
    def aligned(cls, alignment: Alignment, length: int, count: int, factor: float | None = None) -> "Samples":
        """`factor` is the enlargement from which `count` was rounded; by default count / length."""
        step = 1 / factor if factor else length / max(count, 1)
        if alignment == "align_corners":
            return cls(count, 0.0, (length - 1) / (count - 1) if count > 1 else 0.0)
        if alignment == "asymmetric" or (alignment == "pytorch_half_pixel" and count == 1):
            return cls(count, 0.0, step)
        if alignment == "half_pixel_symmetric" and (spare := length - count * step):
            return cls(count, (spare + step - 1) / 2, step, reach=length / 2)
        return cls(count, (step - 1) / 2, step)

    @property
    def positions(self) -> Floats:
        return self.start + np.arange(self.count) * self.step

    def error(self, profile: Profile) -> Floats:
        """None where every order of steps is exact: a power of two apart, from a start on that grid."""
        form = self.coordinates or profile.working
        size = np.abs(self.positions) + abs(self.start) + self.reach + 1
        is_dyadic = math.frexp(self.step)[0] in (0, 0.5) and not self.reach
        if is_dyadic and self.start % (min(self.step or 1, 1) / 2) == 0:
            return np.where(size * 4 / min(self.step or 1, 1) < 2**form.bits, 0.0, form.unit * size)
        # The step's error is the same for every sample, so a typical run has much of it too.
        return (_POSITION_ROUNDINGS / (3 if profile.is_typical else 1) * form.unit) * size


@dataclass(frozen=True)
class Filter:
    cubic: float | None = None  # Keys' coefficient, usually −0.75 or −0.5; None is linear
    stretch: float = 1.0  # above 1 it antialiases: when shrinking, this is the step
    excludes_outside: bool = False  # taps beyond the input count for nothing, instead of repeating its edge

    @property
    def radius(self) -> float:
        return (1 if self.cubic is None else 2) * self.stretch

    def weights(self, taps: Array, positions: Floats, length: int) -> Floats:
        """[samples, taps], each row adding up to 1."""
        distance = np.abs(taps - positions[:, None]) / self.stretch
        if (a := self.cubic) is None:
            weights = np.maximum(1 - distance, 0)
        else:
            near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
            weights = np.where(distance <= 1, near, a * (distance - 1) * np.minimum(distance - 2, 0) ** 2)
        if self.excludes_outside:
            weights = weights * ((taps >= 0) & (taps < length))
        total = weights.sum(1, keepdims=True)
        return weights / np.where(total == 0, 1, total)

    @property
    def roundings(self) -> float:
        """A weight's absolute error. A cubic's terms reach 8 times its coefficient before they cancel."""
        return 2 if self.cubic is None else 8 + 32 * abs(self.cubic)


def nearest_indices(samples: Samples, length: int, rounding: Rounding, profile: Profile) -> list[Array]:
    """The exact choice, and then the other one if a position is within rounding of a tie."""
    positions, error = samples.positions, samples.error(replace(profile, is_typical=False))
    # A tie that only the reference's own float64 misses is still a tie.
    halves = np.rint(2 * positions) / 2
    positions = np.where(np.abs(positions - halves) <= 2.0**-50 * (np.abs(positions) + 1), halves, positions)
    exact, low, high = (
        _ROUNDINGS[rounding](positions + shift).clip(0, length - 1).astype(np.intp)
        for shift in (0, -error, error)
    )
    return [exact] if (low == high).all() else [exact, np.where(low == exact, high, low)]


def nearest(x: Bounded, axes: Mapping[int, Samples], rounding: Rounding = "floor") -> OneOf:
    _check_size(x, axes)
    options = [x]
    for axis, samples in axes.items():
        choices = nearest_indices(samples, x.shape[axis], rounding, x.profile)
        options = [_taken(option, index, axis) for index in choices for option in options]
    return OneOf(tuple(options))


def _taken(x: Bounded, index: Array, axis: int) -> Bounded:
    if x.is_exact:
        return replace(x.like(x.value.take(index, axis)), grain=x.grain)
    return x.moved(lambda array: array.take(index, axis))


def resample(x: Bounded, axes: Mapping[int, tuple[Samples, Filter]]) -> Bounded:
    """What has a NaN or an infinity within reach is unspecified: a weight of 0 may or may not meet it."""
    _check_size(x, {axis: samples for axis, (samples, _) in axes.items()})
    is_lost = ~np.isfinite(x.value) | np.isinf(x.radius)
    if has_lost := bool(is_lost.any()):
        x = replace(x, value=np.where(is_lost, np.nan, x.value), radius=np.where(is_lost, 0.0, x.radius))
    # Taking all axes at once makes one long sum, whose roundings are shared out among them.
    terms = math.prod(math.ceil(2 * kernel.radius) for _, kernel in axes.values())
    x = x.settled()
    for axis in sorted(axes, key=lambda axis: axes[axis][0].count / x.shape[axis]):
        x = _along(x, axis, *axes[axis], terms / len(axes))
    result = x.like(x.value, x.radius)
    return result.unspecified(np.isnan(x.value)) if has_lost else result


def _along(x: Bounded, axis: int, samples: Samples, kernel: Filter, additions: float) -> Bounded:
    profile, length = x.profile, x.shape[axis]
    positions, error = samples.positions, samples.error(profile)
    if kernel == Filter():  # before the first sample this gives the same, but also reads the second
        positions, error = np.maximum(positions, 0), np.where(positions + error < 0, 0.0, error)
    first = np.floor(positions - error - kernel.radius).astype(np.intp) + (kernel.stretch == 1)
    count = int((np.floor(positions + error + kernel.radius) - first).max(initial=0)) + 1
    taps = first[:, None] + np.arange(count)
    weights = kernel.weights(taps, positions, length)
    moves = [kernel.weights(taps, positions + shift, length) - weights for shift in (-error, error)]
    is_read = np.abs(taps - positions[:, None]) <= kernel.radius + error[:, None]
    # The weights of a stretched or cut filter are divided by their rounded sum.
    relative = profile.steps(additions + 2 + (count + 8) * (kernel.stretch > 1 or kernel.excludes_outside), 3)
    # As a + (b − a)·t, the difference, t and their product each round by a share of both samples.
    lerped = 0.5 if profile.is_typical or kernel.stretch > 1 else 3
    absolute = profile.steps(2 * kernel.roundings, lerped) * np.abs(weights).max(1, keepdims=True) * is_read
    own = profile.joint(relative * np.abs(weights), absolute)
    spread = np.abs(weights) + np.maximum(*map(np.abs, moves)) + own
    power = 2 if profile.is_typical else 1
    shape = (*x.shape[: axis % len(x.shape)], samples.count, *x.shape[axis % len(x.shape) + 1 :])
    value, magnitude, radius, earlier, later = (np.zeros(shape) for _ in range(5))
    for tap, index in enumerate(taps.clip(0, length - 1).T):
        column = (slice(None), tap, *[None] * (len(shape) - 1 - axis % len(shape)))
        read, size = x.value.take(index, axis), x.magnitude.take(index, axis)
        value += weights[column] * read
        magnitude += (weights[column] * size) ** 2 if profile.is_typical else np.abs(weights[column]) * size
        radius += (own[column] * size) ** power
        if not x.is_exact:
            radius += (spread[column] * x.radius.take(index, axis)) ** power
        if error.any():
            earlier += moves[0][column] * read
            later += moves[1][column] * read
    if profile.is_typical:
        # Equal neighbours have equal errors, which do not average out.
        magnitude = np.maximum(np.sqrt(magnitude), np.abs(value))
        radius = np.maximum(np.sqrt(radius), relative * np.abs(value))
    radius = profile.joint(radius, np.maximum(np.abs(earlier), np.abs(later)))
    return Bounded(value, radius + (magnitude > 0) * count * profile.underflow, magnitude, profile)


def _check_size(x: Bounded, axes: Mapping[int, Samples]) -> None:
    if not all(x.shape[axis] for axis in axes):
        raise InputError(f"there is nothing to resize in a tensor of shape {list(x.shape)}")
    size = x.value.size * math.prod(samples.count / x.shape[axis] for axis, samples in axes.items())
    if size - x.value.size > 4 * MAX_ELEMENTS:
        raise InputError(f"the resized tensor is past the limit of {4 * MAX_ELEMENTS:,} elements")
