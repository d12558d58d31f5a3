"""How far an output is from what was expected, element by element and in sum."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from operator import itemgetter
from typing import Any

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.bounds import Expected
from conformance.bounds.profile import BRAIN, DOUBLE, HALF, SINGLE, Format

# Small enough for a chunk's temporaries to stay in cache.
_CHUNK = 1 << 14
_FORMATS = {"float64": DOUBLE, "float32": SINGLE, "float16": HALF, "bfloat16": BRAIN}


@dataclass(frozen=True)
class Deviation:
    """Per element, against the nearest of the right answers."""

    value: Floats
    bound: Floats
    error: Floats  # infinite where NaN or an infinity is out of place
    ratio: Floats  # error over bound: above 1 is wrong; NaN is unspecified


@dataclass
class Measurement:
    elements: int = 0
    wrong: int = 0
    unspecified: int = 0
    disputed: int = 0
    max_abs_error: float = 0.0
    max_ulp: float = 0.0
    max_error_over_bound: float = 0.0
    max_bound: float = 0.0
    max_rel_error: float = 0.0
    max_mixed_error: float = 0.0


def mismatch(actual: Array, expected: Expected) -> str:
    """Why the two cannot be compared at all, or nothing."""
    if actual.shape != expected.value.shape:
        return f"has the shape {actual.shape}, not {expected.value.shape}"
    if actual.dtype != expected.dtype and not {actual.dtype.kind, expected.dtype.kind} <= set("biu"):
        return f"has the type {actual.dtype}, not {expected.dtype}"
    return ""


def deviation(actual: Array, expected: Expected) -> Deviation:
    with np.errstate(all="ignore"):
        got = actual.astype(np.float64)
        nearest = _against(got, expected.value, expected.bound, expected.signed_zero)
        for value, bound in expected.alternatives:
            other = _against(got, value, bound, expected.signed_zero)
            # Only a side that is right replaces the nominal one, so a failure is told against the latter.
            better = (other.ratio <= 1) & (other.ratio < nearest.ratio) | np.isnan(other.ratio) & (
                nearest.ratio > 1
            )
            kept = vars(nearest)
            nearest = Deviation(
                **{name: np.where(better, new, kept[name]) for name, new in vars(other).items()}
            )
    return nearest


def wrong_elements(actual: Array, expected: Expected) -> Mask:
    return np.asarray(deviation(actual, expected).ratio > 1)


def measure(actual: Array, expected: Expected) -> Measurement:
    total = Measurement(elements=actual.size)
    with np.errstate(all="ignore"):
        for got, part in _chunks(actual, expected):
            _add_chunk(total, deviation(got, part), part)
    return total


def _against(got: Floats, value: Floats, bound: Floats, signed_zero: bool) -> Deviation:
    error = np.abs(got - value)
    if not math.isfinite(error.max(initial=0)):
        alike = (got == value) | (np.isnan(got) & np.isnan(value))
        error = np.where(alike, 0.0, np.where(np.isnan(error), np.inf, error))
    ratio = np.fmax(error / bound, 0)  # no error on no bound is NaN, and right
    if signed_zero:
        ratio = np.where((value == 0) & (np.signbit(got) != np.signbit(value)), np.inf, ratio)
    if not math.isfinite(bound.max(initial=0)):
        ratio = np.where(np.isfinite(bound), ratio, np.nan)
    return Deviation(value, bound, error, ratio)


def _chunks(actual: Array, expected: Expected) -> Iterator[tuple[Array, Expected]]:
    got, flat = actual.reshape(-1), expected.moved(lambda array: array.reshape(-1))
    for start in range(0, actual.size, _CHUNK):
        window = slice(start, start + _CHUNK)
        yield got[window], flat.moved(itemgetter(window))


def _add_chunk(total: Measurement, found: Deviation, expected: Expected) -> None:
    worst = found.ratio.max()
    if not worst <= 1:
        wrong, specified = found.ratio > 1, ~np.isnan(found.ratio)
        total.wrong += int(wrong.sum())
        total.unspecified += int((~specified).sum())
        if expected.disputed is not None:
            total.disputed += int((wrong & expected.disputed).sum())
        found = replace(found, **{name: array[specified] for name, array in vars(found).items()})
        worst = found.ratio.max(initial=0)
    total.max_error_over_bound = max(total.max_error_over_bound, float(worst))
    total.max_bound = max(total.max_bound, float(found.bound.max(initial=0)))
    if largest_error := float(found.error.max(initial=0)):
        size = np.abs(found.value)
        total.max_abs_error = max(total.max_abs_error, largest_error)
        total.max_ulp = max(
            total.max_ulp, _largest_quotient(found.error, _spacing(size, expected), largest_error)
        )
        total.max_rel_error = max(total.max_rel_error, _largest_quotient(found.error, size, largest_error))
        total.max_mixed_error = max(
            total.max_mixed_error, _largest_quotient(found.error, size + 1, largest_error)
        )


def _largest_quotient(error: Floats, scale: Floats, largest_error: float) -> float:
    return math.inf if math.isinf(largest_error) else float(np.fmax.reduce(error / scale, initial=0))


@cache
def _format_of(dtype: np.dtype[Any]) -> Format:
    return _FORMATS[dtype.name]


def _spacing(size: Floats, expected: Expected) -> Floats:
    if expected.dtype.kind in "biu":
        return np.ones_like(size)
    stored = _format_of(expected.dtype)
    binade = (size.view(np.uint64) & np.uint64(0x7FF << 52)).view(np.float64)  # the power of two below
    return np.maximum(binade, stored.min_normal) * 2.0 ** (1 - stored.bits)
