"""What a reference says of one output: for each element, the intervals that are right."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.bounds.bounded import Bounded
from conformance.bounds.profile import FLOAT32, Profile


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

    @classmethod
    def of(cls, result: "Bounded | OneOf | Expected", dtype: np.dtype[Any]) -> "Expected":
        if isinstance(result, Expected):
            return result
        first, *others = result.options if isinstance(result, OneOf) else (result,)
        alternatives = tuple((other.value, other.radius) for other in others)
        return cls(
            first.value,
            first.radius,
            dtype,
            alternatives,
            first.magnitude,
            first.terms,
            profile=first.profile,
        )

    @classmethod
    def exactly(cls, array: Array) -> "Expected":
        """These very bits, under any profile; NaN is compared by class."""
        with np.errstate(invalid="ignore"):
            value = array.astype(np.float64)
        return cls(value, np.broadcast_to(0.0, array.shape), array.dtype, signed_zero=True)

    def moved(self, move: Callable[[Array], Array]) -> "Expected":
        """Reshape or slice all that is kept per element, but for the locations."""
        return Expected(
            move(self.value),
            move(self.bound),
            self.dtype,
            tuple((move(value), move(bound)) for value, bound in self.alternatives),
            None if self.magnitude is None else move(self.magnitude),
            self.terms,
            self.signed_zero,
            None if self.disputed is None else move(self.disputed),
            profile=self.profile,
        )

    def rounded(self) -> Array:
        """The reference's answer in the case's own type."""
        with np.errstate(all="ignore"):
            return np.asarray(self.value).astype(self.dtype)
