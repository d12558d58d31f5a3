"""What happens inside one node: how large its sums and exponentials get, and what 16 bits make of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from conformance.arrays import Floats
from conformance.bounds import Profile
from conformance.graph.emulation import perturbed
from conformance.jobs.half.ranges import largest_of, narrowed

# A sum is what every order comes to, and a partial sum the most that the worst order passes through.
Part = Literal["result before the activation", "sum", "sum of squares", "partial sum", "exponential"]
_LARGEST_EXPONENT = 700  # e to this power is still a float64


@dataclass(frozen=True)
class Inside:
    largest: dict[Part, float] = field(default_factory=dict)
    epsilon: float = 0.0
    run_length: int = 0  # the most terms in a sum, other than of products, whose terms pull one way

    def __add__(self, other: "Inside") -> "Inside":
        both = {part: max(size, self.largest.get(part, 0)) for part, size in other.largest.items()}
        return Inside(
            self.largest | both, self.epsilon or other.epsilon, max(self.run_length, other.run_length)
        )


@dataclass(eq=False)
class Kernel:
    """The probe of one node's reference. It works in float32, and stores and adds up as `profile` says."""

    profile: Profile | None = None  # none for a node that stays in float32
    watches: bool = False
    inside: Inside = field(default_factory=Inside)
    has_overflowed: bool = False
    spreads_nan: bool = False  # through a matrix product

    def total(self, value: Floats, size: Callable[[], Floats], terms: int, of: str = "") -> Floats:
        value = np.asarray(value)
        if value.dtype != np.float32 or terms < 2:
            return value
        is_product = of == "products"
        self.spreads_nan |= is_product and math.isnan(value.max(initial=0))
        if self.watches:
            self._watch_sum(np.abs(value), size(), 0 if is_product else terms, of)
        if not self.profile or self.profile.accumulator != self.profile.storage:
            return value
        if is_product:  # a matrix product adds in turn, and a reduction by halves, which rounds little
            radius = self.profile.accumulator.unit * np.hypot(size(), math.sqrt(terms) * value)
            value = perturbed(value, radius, value.dtype, np.random.default_rng(0))
        return self.rounded(value)

    def _watch_sum(self, total: Floats, size: Floats, run_length: int, of: str) -> None:
        if of == "squares":
            self.inside += Inside({"sum of squares": largest_of(total)})
        else:  # the worst order takes the terms of one sign first
            self.inside += Inside({"sum": largest_of(total), "partial sum": largest_of(total / 2 + size / 2)})
        if run_length and (total > size / 2).any():
            self.inside += Inside(run_length=run_length)

    def stored(self, value: Floats) -> Floats:
        if self.watches:
            self.inside += Inside({"result before the activation": largest_of(value)})
        return self.rounded(value)

    def exponential(self, exponent: Floats) -> None:
        if self.watches:
            top = float(exponent.max(where=np.isfinite(exponent), initial=-np.inf))
            self.inside += Inside({"exponential": math.exp(min(top, _LARGEST_EXPONENT))})

    def epsilon(self, value: float) -> None:
        self.inside += Inside(epsilon=value)

    def rounded(self, value: Floats) -> Floats:
        """Converters leave whole numbers and float64 as they are."""
        if not self.profile or value.dtype != np.float32:
            return value
        result, has_overflowed = narrowed(value, self.profile)
        self.has_overflowed |= has_overflowed
        return result
