"""What is known of one value of a run, in the type that the graph has for it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Bounded, Expected, OneOf, Profile
from conformance.bounds.profile import FORMATS
from conformance.graph.emulation import RUNS

_PAST_A_TIE = 1.2  # half ulps: some runs round to the next value, with about the RMS of a rounding


@dataclass(frozen=True)
class Known:
    value: Array | Bounded  # an array is exact, unless `is_bounded` is off
    dtype: np.dtype[Any]
    runs: tuple[Array, ...] = ()  # where it is uncertain: what other correct runs might have had
    is_bounded: bool = True
    obstacle: str = ""  # against a statistical verdict on what follows
    typical: Floats | None = None  # where it was left out: the radius of those runs
    overflow: str = ""

    @classmethod
    def exactly(cls, value: Array) -> "Known":
        return cls(value, value.dtype)

    @classmethod
    def lost(cls, obstacle: str) -> "Known":
        """Not even its shape is known."""
        return cls(np.zeros(0), np.dtype(np.float32), is_bounded=False, obstacle=obstacle)

    @property
    def is_lost(self) -> bool:
        return not self.is_bounded and self.typical is None

    @property
    def estimate(self) -> Array:
        with np.errstate(all="ignore"):
            return self.value.value.astype(self.dtype) if isinstance(self.value, Bounded) else self.value


def is_exact(expected: Expected) -> bool:
    return not (expected.alternatives or expected.bound.any())


def carried(expected: Expected, profile: Profile) -> Bounded:
    """An output that was not seen, as the next node's input: anywhere within its bound."""
    unit = Bounded.of(0.0, profile)
    with np.errstate(all="ignore"):
        sides = ((expected.value, expected.bound), *expected.alternatives)
        return OneOf(tuple(unit.like(value, bound) for value, bound in sides)).hull()


@np.errstate(all="ignore")
def unrounded(shown: Array | Bounded, profile: Profile, *, underflows: bool = False) -> Array | Bounded:
    """A run that works in a wider type, or fuses nodes, may have read more digits than it showed.

    A zero is taken for exact, unless it too may be one of the `underflows`.
    """
    if isinstance(shown, Bounded) or shown.dtype.name not in FORMATS:
        return shown
    value = Bounded.of(shown, profile.for_type(shown.dtype))
    form = value.profile.storage
    half_ulp = (
        np.where(value.magnitude > 0, form.spacing(value.magnitude), underflows * form.min_subnormal) / 2
    )
    return replace(value, radius=np.maximum(value.radius, half_ulp))


@np.errstate(all="ignore")  # a dump may hold anything, signalling NaNs too
def as_stored(stored: Array, dtype: np.dtype[Any], profile: Profile) -> Known:
    """A value kept in another type than the graph's is not quite what the next node read."""
    actual = stored.astype(dtype, copy=False)
    is_wider = stored.itemsize > actual.itemsize
    if (
        actual is stored
        or not {stored.dtype.name, dtype.name} <= FORMATS.keys()
        or (is_wider and np.array_equal(actual, stored, True))
    ):
        return Known.exactly(actual)
    error = _rounding(np.abs(actual, dtype=np.float64), actual if is_wider else stored)
    # An infinity in float16 may stand for any large number.
    value = Bounded.of(actual, profile.for_type(dtype)).widened(error).unspecified(np.isinf(actual))
    return Known(value, dtype, _runs_within(actual, error))


@np.errstate(all="ignore")
def with_more_digits(known: Known, profile: Profile) -> Known:
    """As `unrounded`, for a 16-bit value that was shown and from which emulated runs start."""
    if known.runs or isinstance(known.value, Bounded) or not profile.for_type(known.dtype).is_narrow:
        return known
    value = unrounded(known.value, profile)
    runs = _runs_within(known.value, _PAST_A_TIE * value.radius) if isinstance(value, Bounded) else ()
    return replace(known, value=value, runs=runs)


def _runs_within(actual: Array, error: Floats) -> tuple[Array, ...]:
    signs = np.random.default_rng(0).uniform(-1, 1, (RUNS, *actual.shape))
    return tuple(np.asarray(actual + sign * error, actual.dtype) for sign in signs)


@np.errstate(all="ignore")
def comparable(stored: Array, dtype: np.dtype[Any], expected: Expected) -> tuple[Array, Expected]:
    """The two in one type, with an allowance for a narrower one that the value was kept in."""
    if stored.dtype.name not in FORMATS:
        return stored, expected
    if dtype.name not in FORMATS:  # some runtimes keep whole numbers as floats
        return stored, replace(
            expected, value=expected.value.astype(stored.dtype).astype(float), dtype=stored.dtype
        )
    if stored.itemsize < dtype.itemsize:
        expected = replace(expected.widened(partial(_rounding, kept=stored)), slack=True)
    return stored.astype(dtype, copy=False), expected


@np.errstate(all="ignore")
def with_limits_alike(stored: Array, expected: Expected) -> Array:
    """The lowest float stands for −∞ in a mask. The largest int64 or int32 says "to the end"."""
    if stored.shape != expected.value.shape or not stored.size:
        return stored
    if stored.dtype.name in FORMATS and stored.min() == -FORMATS[stored.dtype.name].max:
        return np.where((stored == stored.min()) & (expected.value == -np.inf), -np.inf, stored).astype(
            stored.dtype
        )
    if stored.dtype.kind == "i" and expected.dtype == np.int64:
        is_end = (np.abs(expected.value) >= 2.0**63) & (stored * np.sign(expected.value) >= 2**31 - 1)
        return np.where(is_end, expected.rounded(), stored)
    return stored


def _rounding(size: Floats, kept: Array) -> Floats:
    form = FORMATS[kept.dtype.name]
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(size), form.unit * size + form.min_subnormal, 0.0)
