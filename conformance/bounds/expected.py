"""What a reference says of one output: for each element, the intervals that are right."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.bounds.bounded import Bounded
from conformance.bounds.profile import FLOAT32, Profile

WATCHED, WATCHED_SUMS = 18, 12  # bits; a convolution by Winograd in float32 has more than the latter


@dataclass(frozen=True, eq=False)
class OneOf:
    """At a jump that rounding can cross, either side is right and nothing between.

    The first option is what exact arithmetic gives. Away from a jump the others repeat it.
    """

    options: tuple[Bounded, ...]

    def map(self, step: Callable[[Bounded], "Bounded | OneOf"]) -> "OneOf":
        options: list[Bounded] = []
        for result in map(step, self.options):
            options += result.options if isinstance(result, OneOf) else [result]
        return OneOf(tuple(options))

    def hull(self) -> Bounded:
        """One interval around all options, for a jump inside a sum, where the sides multiply."""
        first, *others = self.options
        radius = first.radius
        for other in others:
            same = (other.value == first.value) | (np.isnan(other.value) & np.isnan(first.value))
            gap = np.where(
                same, 0.0, np.nan_to_num(np.abs(other.value - first.value), nan=np.inf, posinf=np.inf)
            )
            radius = np.maximum(radius, gap + other.radius)
        return replace(first, radius=radius)


@dataclass(frozen=True, eq=False)
class Expected:
    value: Floats
    bound: Floats  # 0: exactly; infinite: unspecified
    dtype: np.dtype[Any]
    alternatives: tuple[tuple[Floats, Floats], ...] = ()  # further (value, bound) pairs that are right
    magnitude: Floats | None = None  # with `terms`, the scale of the precision grade
    terms: int = 1
    signed_zero: bool = False  # whether −0 and +0 differ
    disputed: Mask | None = None  # defined by upstream, but other runtimes differ on purpose
    locations: Floats | None = None  # each element's (x, y) in a frame from −1 to 1, to plot failures
    profile: Profile = FLOAT32  # what the grade holds the output to
    typical: Callable[[], Floats] | None = None  # the second test's radius, which costs another pass
    slack: bool = False  # the bound is known to admit gross mistakes, so the second test always applies
    is_one_step: bool = False  # one op, so few roundings are common to all the elements
    watched: int = 0  # it also applies once an error is within this many bits of the values' RMS

    @classmethod
    def of(cls, result: "Bounded | OneOf | Expected", dtype: np.dtype[Any]) -> "Expected":
        if isinstance(result, Expected):
            return result
        first, *others = result.options if isinstance(result, OneOf) else (result,)
        alternatives = tuple((other.value, other.radius) for other in others)
        scale = first.magnitude, first.terms
        return cls(first.value, first.radius, dtype, alternatives, *scale, profile=first.profile)

    @classmethod
    def unspecified(cls, shape: tuple[int, ...]) -> "Expected":
        """Where nothing else can be expected, the shape still is."""
        return cls(np.zeros(shape), np.full(shape, np.inf), np.dtype(np.float32))

    @classmethod
    def exactly(cls, array: Array) -> "Expected":
        """These very bits, under any profile; NaN is compared by class."""
        with np.errstate(invalid="ignore"):
            value = array.astype(np.float64)
        return cls(value, np.broadcast_to(0.0, array.shape), array.dtype, signed_zero=True)

    def moved(self, move: Callable[[Array], Array]) -> "Expected":
        """Reshape or slice all that is kept per element, but for the locations."""
        typical = self.typical
        return replace(
            self,
            value=move(self.value),
            bound=move(self.bound),
            alternatives=tuple((move(value), move(bound)) for value, bound in self.alternatives),
            magnitude=None if self.magnitude is None else move(self.magnitude),
            disputed=None if self.disputed is None else move(self.disputed),
            locations=None,
            typical=typical and (lambda: move(np.broadcast_to(typical(), self.value.shape))),
        )

    def widened(self, extra: Callable[[Floats], Floats]) -> "Expected":
        """Allow a further error, given as a function of the size that an element may have."""
        typical = self.typical
        return replace(
            self,
            bound=self.bound + extra(np.abs(self.value) + self.bound),
            alternatives=tuple((one, bound + extra(np.abs(one) + bound)) for one, bound in self.alternatives),
            magnitude=None,
            typical=typical and (lambda: typical() + extra(np.abs(self.value))),
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"typical": None}  # a closure, which cannot go to another process

    def typical_radius(self) -> Floats:
        assert self.typical
        return np.fmin(self.typical(), self.bound)

    def rounded(self) -> Array:
        """The reference's answer in the case's own type."""
        with np.errstate(all="ignore"):
            rounded = np.asarray(self.value).astype(self.dtype)
        if self.dtype == np.int64:  # its largest is past the range as a float64
            rounded[self.value >= 2.0**63] = np.iinfo(np.int64).max
        return rounded


def with_typical(
    expect: Callable[[Profile], Mapping[str, Expected]], profile: Profile
) -> dict[str, Expected]:
    """What `expect` gives, each output able to repeat it with independent roundings."""
    quietly = np.errstate(all="ignore")(expect)
    again = cache(quietly)

    def radius(name: str) -> Floats:
        # A prediction that needs doubt to differ from the reference may have none the second time.
        found = again(profile.typical()).get(name, expected[name]).bound
        if not profile.overflows or np.isfinite(expected[name].bound).all():
            return np.where(np.isinf(expected[name].bound), np.inf, found)
        # What overflows only in the worst case is still held to this test.
        return np.where(
            np.isinf(again(profile.without_overflow()).get(name, expected[name]).bound), np.inf, found
        )

    expected = quietly(profile)
    return {
        name: one
        if one.typical
        else replace(one, typical=partial(radius, name), slack=one.slack or profile.is_slack)
        for name, one in expected.items()
    }
