"""Comparisons whose outcome rounding may decide, carried on to the values that they keep or zero."""

from dataclasses import dataclass, replace

import numpy as np

from conformance.arrays import Mask
from conformance.bounds.bounded import Bounded
from conformance.bounds.expected import OneOf
from conformance.bounds.pieces import where


@dataclass(frozen=True, eq=False)
class Decision:
    nominal: Mask  # in exact arithmetic
    surely: Mask  # in every correct implementation
    possibly: Mask  # in some

    def __and__(self, other: "Decision") -> "Decision":
        return Decision(
            self.nominal & other.nominal, self.surely & other.surely, self.possibly & other.possibly
        )

    def keep(self, x: Bounded) -> OneOf:
        """`x` where the decision holds, else zero."""
        in_doubt = self.possibly & ~self.surely
        sides = (self.nominal, self.nominal ^ in_doubt) if in_doubt.any() else (self.nominal,)
        return OneOf(tuple(where(side, x, 0.0) for side in sides))


def exceeds(x: Bounded, threshold: float, *, errs_low: Mask | bool = False) -> Decision:
    """x > threshold, which may or may not have been rounded. Where `errs_low`, rounding only lowers x."""
    nominal = x.value > threshold
    in_doubt = x.widened(x.lift(threshold).radius).may_cross(threshold) | np.isnan(x.value)
    in_doubt &= nominal | np.logical_not(errs_low)
    return Decision(nominal, nominal & ~in_doubt, nominal | in_doubt)


def is_zero(x: Bounded) -> Mask:
    """In every implementation."""
    return np.asarray((x.value == 0) & (x.radius == 0))


def product(a: Bounded, b: Bounded) -> Bounded:
    """One correctly rounded multiplication: exact wherever its factors are and the result fits."""
    result = a.settled() * b.settled()
    storage = a.profile.storage
    fits = storage.holds(result.value) & ((result.value == 0) | (result.magnitude >= storage.min_normal))
    return replace(result, radius=np.where(fits & (a.radius == 0) & (b.radius == 0), 0.0, result.radius))
