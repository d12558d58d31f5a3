"""Rounding to a 16-bit format, and where a tensor's values lie in its range."""

import math
from dataclasses import dataclass, field

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Profile
from conformance.bounds.blocks import BLOCK_ELEMENTS
from conformance.bounds.profile import FORMATS, SINGLE

OCTAVES = 256  # float32's exponents
_FRACTION_BITS = SINGLE.bits - 1
_EXPONENT = np.uint32(OCTAVES - 1 << _FRACTION_BITS)


def format_name(profile: Profile) -> str:
    return next(name for name, form in FORMATS.items() if form == profile.storage)


def overflows(size: float, profile: Profile) -> bool:
    """Up to half a step beyond the largest number, a value still rounds to it."""
    form = profile.storage
    return size >= form.max + 2.0 ** (form.max_exponent - form.bits)


def largest_of(x: Array) -> float:
    """The largest finite magnitude."""
    size = max(float(x.max(initial=0)), -float(x.min(initial=0)))
    return size if math.isfinite(size) else float(np.abs(x).max(where=np.isfinite(x), initial=0))


@np.errstate(all="ignore")
def narrowed(x: Array, profile: Profile) -> tuple[Array, bool]:
    """Float32 values rounded to nearest even, and whether any overflowed. NumPy's cast is far slower."""
    form, flat = profile.storage, x.reshape(-1)
    result = np.empty_like(flat)
    # No step is subnormal in float32, which would be slow. That only coarsens bfloat16 below 2⁻¹¹⁹.
    lowest = max(form.min_normal, SINGLE.min_normal * 2 ** (form.bits - 1))
    for start in range(0, flat.size, BLOCK_ELEMENTS):
        part, out = flat[start : start + BLOCK_ELEMENTS], result[start : start + BLOCK_ELEMENTS]
        steps = (part.view(np.uint32) & _EXPONENT).view(np.float32).clip(lowest, 2.0**form.max_exponent)
        steps *= 2.0 ** (1 - form.bits)
        np.multiply(np.rint(part / steps), steps, out=out)
    if profile.flushes:
        result *= ~(np.abs(result) < form.min_normal)
    if has_overflowed := overflows(largest_of(flat), profile):
        result[np.abs(result) > form.max] *= np.inf
    return result.reshape(x.shape), has_overflowed


@dataclass(frozen=True, eq=False)
class Range:
    """Of finite float32 values."""

    largest: float = 0.0
    count: int = 0  # with the zeros
    octaves: Array = field(default_factory=lambda: np.zeros(OCTAVES, np.int64))  # by exponent; no zeros

    @classmethod
    def of(cls, x: Array) -> "Range":
        octaves, flat = np.zeros(OCTAVES, np.int64), x.reshape(-1)
        for start in range(0, flat.size, BLOCK_ELEMENTS):
            part = flat[start : start + BLOCK_ELEMENTS]
            octaves += np.bincount((part.view(np.uint32) & _EXPONENT) >> _FRACTION_BITS, minlength=OCTAVES)
            octaves[0] -= np.count_nonzero(part == 0)
        octaves[-1] = 0
        return cls(largest_of(x), x.size, octaves)

    def __add__(self, other: "Range") -> "Range":
        return Range(max(self.largest, other.largest), self.count + other.count, self.octaves + other.octaves)

    def _below(self, power_of_two: float) -> float:
        return float(self.octaves[: max(int(math.log2(power_of_two)) + SINGLE.max_exponent, 0)].sum())

    def flushed(self, profile: Profile) -> float:
        """The share of the values that become zero and were not."""
        return self._below(flushed_below(profile)) / max(self.count, 1)

    def subnormal(self, profile: Profile) -> float:
        return self._below(profile.storage.min_normal) / max(self.count, 1) - self.flushed(profile)

    def underflows(self, profile: Profile) -> bool:
        """Most values other than zero lose bits."""
        return bool(self._below(profile.storage.min_normal) > self.octaves.sum() / 2)

    def is_coarse(self, profile: Profile) -> bool:
        """Even the largest value is so far down the subnormals that it is off by a hundredth."""
        return self.vanishes(profile) or 0 < self.largest < 50 * profile.storage.min_subnormal

    def vanishes(self, profile: Profile) -> bool:
        return 0 < self.largest < flushed_below(profile)


def flushed_below(profile: Profile) -> float:
    return profile.storage.min_normal if profile.flushes else profile.storage.min_subnormal / 2
