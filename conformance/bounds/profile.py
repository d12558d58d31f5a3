"""The arithmetic that an implementation is held to."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from conformance.arrays import Floats, Mask
from conformance.bounds.probe import Probe
from conformance.errors import InputError

PEAK = 8.0  # nothing in a correct run is this many times its typical size
_REFERENCE_UNIT = 2.0**-53


@dataclass(frozen=True)
class Format:
    bits: int  # of the significand, the hidden one included
    min_exponent: int
    max_exponent: int
    is_typical: bool = field(default=False, compare=False)

    @cached_property
    def unit(self) -> float:
        """The relative error of one rounding, plus that of the float64 reference's own."""
        return 2.0**-self.bits + _REFERENCE_UNIT

    @cached_property
    def min_normal(self) -> float:
        return 2.0**self.min_exponent

    @cached_property
    def min_subnormal(self) -> float:
        return 2.0 ** (self.min_exponent - self.bits + 1)

    @cached_property
    def max(self) -> float:
        return (2 - 2.0 ** (1 - self.bits)) * 2.0**self.max_exponent

    def growth(self, roundings: float) -> float:
        """The relative error after that many roundings in a row, (1 + u)ⁿ − 1; typically √n·u."""
        if self.is_typical:
            return math.sqrt(roundings) * self.unit
        return math.expm1(min(roundings * math.log1p(self.unit), 700))

    def spacing(self, value: Floats) -> Floats:
        """One unit in the last place of `value`."""
        _, exponent = np.frexp(np.maximum(np.abs(value), self.min_normal))
        return np.ldexp(1.0, exponent - self.bits)

    def common(self, other: "Format") -> "Format":
        """What both hold."""
        exponents = max(self.min_exponent, other.min_exponent), min(self.max_exponent, other.max_exponent)
        return Format(min(self.bits, other.bits), *exponents, self.is_typical)

    def holds(self, value: Floats) -> Mask:
        steps = value / self.spacing(value)
        return (steps == np.rint(steps)) & (np.abs(value) <= self.max)


DOUBLE = Format(53, -1022, 1023)
SINGLE = Format(24, -126, 127)
HALF = Format(11, -14, 15)
BRAIN = Format(8, -126, 127)
FORMATS = {"float64": DOUBLE, "float32": SINGLE, "float16": HALF, "bfloat16": BRAIN}
# TF32 keeps 11 bits, but tensor cores may truncate to them, which costs one more.
TRUNCATED_TF32 = Format(10, -126, 127)


@dataclass(frozen=True)
class Profile:
    name: str
    storage: Format  # inputs, and the result of each step
    accumulator: Format  # the partial sums of a long sum
    multiplicand: Format  # the operands of a matrix product
    flushes: bool = False  # subnormal inputs and results may become zero
    winograd_tile: int = 0  # the largest m of F(m×m, 3×3) that a convolution may use
    fourier: bool = False  # a convolution may go through the FFT
    overflows: bool = True  # what may overflow is unspecified; otherwise the exact result is still due
    is_typical: bool = False  # radii are those of independent roundings, and no longer bounds
    probe: Probe | None = None  # values alone are computed, and it sees what is formed on the way
    # The search for a cause tries other formulas: another value for a constant, or an epsilon in some place.
    adjust: Callable[[float | str], float | None] | None = None

    @property
    def is_slack(self) -> bool:
        """Whether a worst case admits gross mistakes."""
        return self.multiplicand.bits < SINGLE.bits or bool(self.winograd_tile) or self.fourier

    @property
    def largest(self) -> float:
        """Beyond this a result is unspecified."""
        if not self.overflows:
            return DOUBLE.max
        return self.storage.max / PEAK if self.is_typical else self.storage.max

    @property
    def underflow(self) -> float:
        """The absolute error of one rounding near zero."""
        return self.storage.min_normal if self.flushes else self.storage.min_subnormal

    @cached_property
    def working(self) -> Format:
        """What a kernel computes coordinates and library functions in: never less than float32."""
        return replace(SINGLE, is_typical=self.is_typical) if self.is_narrow else self.storage

    @property
    def is_narrow(self) -> bool:
        return self.storage.bits < SINGLE.bits

    def steps(self, working: float, stored: float) -> float:
        """The relative error of a formula: its roundings in the working format, and those in a 16-bit one."""
        errors = self.working.growth(working), self.storage.growth(stored) if self.is_narrow else 0.0
        return math.hypot(*errors) if self.is_typical else sum(errors)

    def epsilon(self, place: str) -> float:
        """0, unless the search for a cause is trying one in this place."""
        return (self.adjust and self.adjust(place)) or 0.0

    def joint(self, *errors: Floats | float) -> Floats:
        """The error of several causes: their sum at worst, and typically the root of their squares."""
        return np.asarray(reduce(np.hypot if self.is_typical else np.add, errors))

    def typical(self) -> "Profile":
        """The same arithmetic, with each rounding falling its own way."""
        storage, accumulator, multiplicand = (
            replace(one, is_typical=True) for one in (self.storage, self.accumulator, self.multiplicand)
        )
        return replace(
            self, storage=storage, accumulator=accumulator, multiplicand=multiplicand, is_typical=True
        )

    def without_overflow(self) -> "Profile":
        """For a user's own data, on which an overflow is a failure."""
        return replace(self, overflows=False)

    def flushing(self) -> "Profile":
        return self if self.flushes else replace(self, name=f"{self.name}+ftz", flushes=True)

    def narrowed_to(self, form: Format) -> "Profile":
        """For tensors that arrive in a 16-bit type."""
        return replace(self, storage=self.storage.common(form), multiplicand=self.multiplicand.common(form))

    def for_doubles(self) -> "Profile":
        return replace(self, storage=DOUBLE, accumulator=DOUBLE, multiplicand=DOUBLE)

    def for_type(self, dtype: np.dtype[Any]) -> "Profile":
        """For a tensor in a graph of mixed types, where this profile is that of the float32 ones."""
        form = FORMATS.get(dtype.name, SINGLE)
        if form in (SINGLE, self.storage):
            return self
        narrow = replace(self, storage=form, multiplicand=form, flushes=self.flushes and form != HALF)
        typed = self.for_doubles() if form == DOUBLE else narrow
        return typed.typical() if self.is_typical else typed


FLOAT32 = Profile("float32", SINGLE, SINGLE, SINGLE)
PROFILES = {
    profile.name: profile
    for profile in (
        FLOAT32,
        Profile("tf32", SINGLE, SINGLE, TRUNCATED_TF32),
        Profile("float16", HALF, SINGLE, HALF),
        Profile("float16-sums", HALF, HALF, HALF),
        Profile("bfloat16", BRAIN, SINGLE, BRAIN),
        Profile("float16-operands", SINGLE, SINGLE, HALF),
        Profile("bfloat16-operands", SINGLE, SINGLE, BRAIN),
    )
}


def _with_winograd(profile: Profile, tile: int, word: str) -> Profile:
    return replace(profile, name=f"{profile.name}+{word}", winograd_tile=max(tile, profile.winograd_tile))


_WINOGRAD_TILES = {"winograd": 6, "winograd2": 2, "winograd4": 4, "winograd6": 6}
_MODIFIERS: dict[str, Callable[[Profile], Profile]] = {
    "ftz": Profile.flushing,
    **{word: partial(_with_winograd, tile=tile, word=word) for word, tile in _WINOGRAD_TILES.items()},
    "fft": lambda profile: replace(profile, name=f"{profile.name}+fft", fourier=True),
}


def parse_profile(text: str) -> Profile:
    """Read a name such as `tf32`, `ftz` or `float16+ftz+winograd`."""
    first, *modifiers = text.removeprefix("+").split("+")
    if first in _MODIFIERS:
        first, modifiers = FLOAT32.name, [first, *modifiers]
    if first not in PROFILES or not set(modifiers) <= set(_MODIFIERS):
        raise InputError(
            f"unknown profile {text!r}: give one of {', '.join(PROFILES)}, "
            f"then any of {', '.join('+' + name for name in _MODIFIERS)}"
        )
    profile = PROFILES[first]
    for modifier in modifiers:
        profile = _MODIFIERS[modifier](profile)
    return profile
