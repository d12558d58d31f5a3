"""A float64 value with a bound on how far any correct implementation can be from it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from conformance.arrays import Floats, Mask
from conformance.bounds.grain import grain_of
from conformance.bounds.profile import PEAK, SINGLE, Profile

# A quotient may be a product with an approximate reciprocal; OpenCL allows that 2.5 ulp, CUDA 2.
_RECIPROCAL_ULPS = 2.5


@dataclass(frozen=True, eq=False)
class Bounded:
    """Roundings are charged to `magnitude`, not to the value, so the bound also holds for the same
    formula regrouped: summed in another order, with a factor folded in, with or without FMA.
    """

    value: Floats
    radius: Floats  # infinite where the element is unspecified
    magnitude: Floats  # the formula over absolute values; 0 where the value is not finite
    profile: Profile
    grain: float = 0.0  # a power of two that divides every term, or 0
    terms: int = 1  # addends in the sum so far, which a later addend may be ordered before

    __array_ufunc__ = None  # so that `array * bounded` comes here

    @classmethod
    def of(cls, data: ArrayLike, profile: Profile) -> "Bounded":
        """Take data or a constant as given; it is uncertain only if the profile cannot store it."""
        source = np.asarray(data)
        if profile.probe:
            is_single = profile.storage.bits <= SINGLE.bits
            return cls.plain(source.astype(np.float32 if is_single else np.float64, copy=False), profile)
        value = source.astype(np.float64, copy=False)
        size = _finite_size(source if source.dtype == np.float32 else value)
        magnitude = size.astype(np.float64, copy=False)
        radius = _no_radius(value.shape)
        storage = profile.storage
        if storage.bits < (SINGLE.bits if source.dtype == np.float32 else 53):
            error = np.where(
                magnitude > profile.largest, np.inf, storage.unit * magnitude + profile.underflow
            )
            radius = np.where(storage.holds(magnitude), 0.0, error)
        if profile.flushes and _has_subnormals(size, storage.min_normal):
            radius = np.where(magnitude < storage.min_normal, magnitude + radius, radius)
        return cls(value, radius, magnitude, profile, grain_of(value))

    @classmethod
    def plain(cls, value: ArrayLike, profile: Profile) -> "Bounded":
        """A value alone, under a profile with a probe."""
        nothing = _no_radius(np.shape(value))
        return cls(np.asarray(value), nothing, nothing, profile)

    def lift(self, other: "Bounded | ArrayLike") -> "Bounded":
        if isinstance(other, int | float) and other != 0:  # a cache would take −0 for 0
            adjusted = self.profile.adjust and self.profile.adjust(other)
            return _constant(other if adjusted is None else adjusted, self.profile)
        return other if isinstance(other, Bounded) else Bounded.of(other, self.profile)

    def like(self, value: ArrayLike, radius: ArrayLike = 0.0) -> "Bounded":
        """A result whose radius was derived by hand, under the same profile."""
        if self.profile.probe:
            return self.of(np.broadcast_arrays(value, radius)[0], self.profile)
        center, spread = np.broadcast_arrays(np.asarray(value, np.float64), np.asarray(radius, np.float64))
        return Bounded(center, *_checked(center, spread, _finite_size(center), self.profile), self.profile)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def is_exact(self) -> bool:
        # The radius of given data is one zero, broadcast.
        return not self.radius.flat[:1].any() and not (any(self.radius.strides) and self.radius.any())

    @property
    def doubt(self) -> Floats:
        """How far any correct run can be from the value."""
        return self.radius * PEAK if self.profile.is_typical else self.radius

    def moved(self, move: Callable[[Floats], Floats]) -> "Bounded":
        """Rearrange, repeat or zero-pad the elements, which costs no accuracy."""
        if self.profile.probe:
            return self.plain(move(self.value), self.profile)
        value, radius, magnitude = move(self.value), move(self.radius), move(self.magnitude)
        return Bounded(value, radius, magnitude, self.profile, self.grain, self.terms)

    def __getitem__(self, index: Any) -> "Bounded":
        return self.moved(lambda array: array[index])

    def reshape(self, *shape: int) -> "Bounded":
        return self.moved(lambda array: array.reshape(shape))

    def transpose(self, *axes: int) -> "Bounded":
        return self.moved(lambda array: array.transpose(axes))

    def settled(self) -> "Bounded":
        """A result that every implementation forms before going on, so nothing regroups across it."""
        return replace(self, magnitude=_finite_size(self.value), terms=1)

    def widened(self, extra: ArrayLike) -> "Bounded":
        return replace(self, radius=self.profile.joint(self.radius, np.asarray(extra, np.float64)))

    def unspecified(self, where: Mask) -> "Bounded":
        return replace(self, radius=np.where(where, np.inf, self.radius))

    def __neg__(self) -> "Bounded":
        return replace(self, value=-self.value)

    def __abs__(self) -> "Bounded":
        return replace(self, value=np.abs(self.value))

    def __add__(self, addend: "Bounded | ArrayLike") -> "Bounded":
        if isinstance(addend, int | float) and addend == 0:
            return self
        other = self.lift(addend)
        if self.profile.probe:
            return self.like(self.value + other.value)
        reach, other_reach = self.magnitude + self.radius, other.magnitude + other.radius
        # Either side's addends may now come first, and pass through all the other's roundings.
        growth = self.profile.accumulator.growth
        rounding = growth(other.terms) * reach + growth(self.terms) * other_reach
        if self._has_exact_sums or other._has_exact_sums:
            rounding = rounding + self._waived() + other._waived()
        total = Bounded(
            self.value + other.value,
            self.profile.joint(self.radius, other.radius),
            self.magnitude + other.magnitude,
            self.profile,
            min(self.grain, other.grain),
            self.terms + other.terms,
        )
        if not min(_smallest(reach), _smallest(other_reach)) > 0:
            rounding = np.where((reach == 0) | (other_reach == 0), 0.0, rounding)  # adding zero is exact
        return total.rounded(rounding)

    __radd__ = __add__

    def __sub__(self, subtrahend: "Bounded | ArrayLike") -> "Bounded":
        return self + -self.lift(subtrahend)

    def __rsub__(self, minuend: ArrayLike) -> "Bounded":
        return -self + minuend

    def __mul__(self, factor: "Bounded | ArrayLike") -> "Bounded":
        if isinstance(factor, int | float) and factor == 1:
            return self
        other = self.lift(factor)
        if self.profile.probe:
            return self.like(self.value * other.value)
        product = Bounded(
            self.value * other.value,
            self.profile.joint(self.radius * (other.magnitude + other.radius), self.magnitude * other.radius),
            self.magnitude * other.magnitude,
            self.profile,
            self.grain * other.grain,
            max(self.terms, other.terms),
        )
        if np.isinf(product.value).any():
            product = product.unspecified(np.isinf(product.value) & (self.may_cross(0) | other.may_cross(0)))
        reach = product.magnitude + product.radius
        if _is_power_of_two(factor):
            rounding = (
                np.where(reach < self.profile.storage.min_normal, reach, 0.0) * self.profile.storage.unit
            )
        else:
            rounding = self.profile.accumulator.unit * reach
            if self._has_exact_sums or other._has_exact_sums:
                rounding = rounding + self._waived() * other.magnitude + other._waived() * self.magnitude
        return product.rounded(rounding, roundings=product.terms)

    __rmul__ = __mul__

    def __truediv__(self, divisor: "Bounded | ArrayLike") -> "Bounded":
        if isinstance(divisor, int | float) and _is_power_of_two(divisor):
            return self * (1 / divisor)
        return self * self.lift(divisor).reciprocal()

    def __rtruediv__(self, dividend: ArrayLike) -> "Bounded":
        return self.reciprocal() * dividend

    def reciprocal(self) -> "Bounded":
        x = self.with_epsilon("the divisor")
        size = np.abs(x.value)
        carried = np.where(x.radius > 0, x.radius / size / np.maximum(size - x.radius, 0), 0.0)
        return x.approximated(1 / x.value, carried, _RECIPROCAL_ULPS)

    def with_epsilon(self, place: str) -> "Bounded":
        epsilon = self.profile.epsilon(place) if np.ndim(self.value) else 0
        return self + Bounded.of(epsilon, self.profile) if epsilon else self

    def sum(self, axis: int | tuple[int, ...] | None = None, *, keepdims: bool = False) -> "Bounded":
        addends = self.value.size if axis is None else int(np.prod(np.take(self.shape, axis)))
        return self.summed(lambda array: np.asarray(array.sum(axis=axis, keepdims=keepdims)), addends)

    def summed(self, add_up: Callable[[Floats], Floats], addends: int) -> "Bounded":
        """Apply a function that adds up at most that many elements for each output."""
        if probe := self.profile.probe:
            return self.like(probe.total(add_up(self.value), lambda: add_up(np.abs(self.value)), addends))
        total = replace(self.moved(add_up), terms=self.terms * max(addends, 1))
        if self.profile.is_typical:
            return total.as_typical_sum(add_up(self.magnitude**2), add_up(self.radius**2), addends)
        growth = self.profile.accumulator.growth(total.terms - self.terms)
        return total.rounded(growth * (total.magnitude + total.radius), roundings=total.terms)

    def as_typical_sum(self, squares: Floats, error_squares: Floats, addends: int) -> "Bounded":
        """This sum's typical error, from the sums of the squares of its terms and of their errors."""
        size = _finite_size(self.value)
        # The number of terms that pull one way: all of them on constant data, about one where signs vary.
        aligned = np.where(squares > 0, size**2 / squares, 0.0)
        magnitude = np.sqrt(squares + size**2 * (addends > 1))
        # Equal terms have equal errors, which add up instead of averaging out.
        carried = np.sqrt(error_squares * np.maximum(aligned, 1))
        roundings = np.hypot(math.sqrt(addends), aligned**2 / max(2 * addends, 1))
        total = replace(self, radius=carried, magnitude=magnitude)
        return total.rounded(self.profile.accumulator.unit * roundings * magnitude, roundings=self.terms)

    @property
    def _has_exact_sums(self) -> bool:
        return self.terms > 1 and _smallest(self.radius) == 0

    def _waived(self) -> Floats:
        """What exact sums were not charged. An inexact addend or factor, taken in first, makes it due."""
        return np.where(
            self.radius == 0, self.profile.accumulator.growth(self.terms - 1) * self.magnitude, 0.0
        )

    def may_cross(self, threshold: ArrayLike) -> Mask:
        """Where rounding could put the element on either side of `threshold`."""
        return (np.abs(self.value - np.asarray(threshold)) <= self.doubt) & (self.radius > 0)

    def rounded(self, rounding: Floats, roundings: int = 1) -> "Bounded":
        """Charge a step's relative `rounding` error and its underflows, unless it is provably exact."""
        profile, storage = self.profile, self.profile.storage
        if storage.bits < profile.accumulator.bits:
            rounding = profile.joint(rounding, storage.unit * (self.magnitude + self.radius))
        error = rounding + roundings * profile.underflow
        if not _smallest(rounding) > 0:
            error = np.where(rounding > 0, error, 0.0)
        if self.grain >= storage.min_normal and not profile.is_typical:
            # Every partial result is a multiple of the grain, and small enough for the format to hold.
            error = np.where(
                (self.radius == 0) & (self.magnitude <= self.grain * 2**storage.bits), 0.0, error
            )
        radius, magnitude = _checked(self.value, profile.joint(error, self.radius), self.magnitude, profile)
        return Bounded(self.value, radius, magnitude, profile, self.grain, self.terms)

    def approximated(self, value: Floats, carried: Floats, ulps: ArrayLike) -> "Bounded":
        """A library function's `value`: the input's `carried` error, and `ulps` of the function's own."""
        own = 2 * self.profile.storage.unit * (_finite_size(value) + carried) + self.profile.underflow
        allowed = np.sqrt(ulps) / 2 if self.profile.is_typical else np.asarray(ulps)
        radius = np.where(np.isinf(self.radius), np.inf, self.profile.joint(carried, allowed * own))
        return self.like(value, radius)


@lru_cache(maxsize=1024)
def _constant(number: float, profile: Profile) -> Bounded:
    return Bounded.of(number, profile)


def _is_power_of_two(factor: object) -> bool:
    return isinstance(factor, int | float) and abs(math.frexp(factor)[0]) == 0.5


def _smallest(array: Floats) -> float:
    return np.minimum.reduce(array, axis=None, initial=np.inf)


def _largest(array: Floats) -> float:
    return np.maximum.reduce(array, axis=None, initial=0.0)


@lru_cache(maxsize=1024)
def _no_radius(shape: tuple[int, ...]) -> Floats:
    return np.broadcast_to(0.0, shape)


def _has_subnormals(size: Floats, min_normal: float) -> bool:
    return _smallest(size) < min_normal and bool(((size < min_normal) & (size > 0)).any())


def _finite_size(value: Floats) -> Floats:
    size = np.asarray(np.abs(value))
    return size if _largest(size) < np.inf else np.where(np.isfinite(size), size, 0.0)


def _checked(value: Floats, radius: Floats, magnitude: Floats, profile: Profile) -> tuple[Floats, Floats]:
    """The radius and the magnitude, once what overflows in some order is marked unspecified.

    What the inputs made infinite or NaN is exact.
    """
    limit = profile.largest
    finite = np.isfinite(value)
    if _largest(magnitude) + _largest(radius) <= limit and finite.all():
        return np.asarray(radius), magnitude
    in_range = np.where(radius == 0, magnitude <= limit, magnitude + radius <= limit)
    return np.where(in_range, np.where(finite, radius, 0.0), np.inf), np.where(finite, magnitude, 0.0)
