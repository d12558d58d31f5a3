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
from conformance.bounds.profile import FORMATS, SINGLE, Format

# Small enough for a chunk's temporaries to stay in cache.
CHUNK = 1 << 15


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
    vacuous: int = 0
    nonfinite: int = 0  # elements that are specified, as NaN or an infinity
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
    # Allocated anew for each chunk, these would be handed back to the system each time, at thrice the cost.
    buffers = np.empty((2, min(actual.size, CHUNK)))
    with np.errstate(all="ignore"):
        for got, part in _chunks(actual, expected):
            size, error = buffers[:, : got.size]
            np.abs(part.value, out=size)
            np.copyto(error, got)
            np.abs(np.subtract(error, part.value, out=error), out=error)
            total.vacuous += _count_vacuous(size, part.bound)
            if not _add_if_plainly_right(total, part, error, size):
                _add_chunk(total, deviation(got, part), part)
    return total


def rejects_zeros(expected: Expected) -> bool:
    """Whether zero would be beyond the bound of some finite element."""
    for _, part in _chunks(expected.value, expected):
        rejects = np.isfinite(part.value)
        for value, bound in ((part.value, part.bound), *part.alternatives):
            rejects &= ~(np.abs(value) <= bound)
        if rejects.any():
            return True
    return False


def _count_vacuous(size: Floats, bound: Floats) -> int:
    """Elements whose bound cannot tell the right value, of this `size`, from zero."""
    admits_zero = size <= bound
    if not admits_zero.any():
        return 0
    # Where the value is zero or underflows, zero is simply the right answer.
    return int(np.count_nonzero(admits_zero & (bound < np.inf) & (size >= SINGLE.min_normal)))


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
    if actual.size <= CHUNK:
        yield got, flat
        return
    for start in range(0, actual.size, CHUNK):
        window = slice(start, start + CHUNK)
        yield got[window], flat.moved(itemgetter(window))


def _add_if_plainly_right(total: Measurement, expected: Expected, error: Floats, size: Floats) -> bool:
    """The common case in few passes: one right answer, all of it finite and within its bound."""
    if expected.alternatives or expected.signed_zero:
        return False
    largest_error, largest_bound = _largest(error), _largest(expected.bound)
    worst = _largest_quotient(error, expected.bound)
    if not (worst <= 1 and largest_error + largest_bound < math.inf):
        return False
    total.max_error_over_bound = max(total.max_error_over_bound, worst)
    total.max_bound = max(total.max_bound, largest_bound)
    _add_errors(total, error, largest_error, size, expected.dtype)
    return True


def _add_chunk(total: Measurement, found: Deviation, expected: Expected) -> None:
    worst = _largest(found.ratio)
    total.nonfinite += int(np.count_nonzero(~np.isfinite(found.value) & np.isfinite(found.bound)))
    if not worst <= 1:
        wrong, specified = found.ratio > 1, ~np.isnan(found.ratio)
        total.wrong += int(wrong.sum())
        total.unspecified += int((~specified).sum())
        if expected.disputed is not None:
            total.disputed += int((wrong & expected.disputed).sum())
        found = replace(found, **{name: array[specified] for name, array in vars(found).items()})
        worst = _largest(found.ratio)
    total.max_error_over_bound = max(total.max_error_over_bound, worst)
    total.max_bound = max(total.max_bound, _largest(found.bound))
    _add_errors(total, found.error, _largest(found.error), np.abs(found.value), expected.dtype)


def _add_errors(
    total: Measurement, error: Floats, largest: float, size: Floats, dtype: np.dtype[Any]
) -> None:
    if largest == math.inf:
        total.max_abs_error = total.max_ulp = total.max_rel_error = total.max_mixed_error = math.inf
    if largest in (0, math.inf):
        return
    relative = _largest_quotient(error, size)
    total.max_abs_error = max(total.max_abs_error, largest)
    total.max_rel_error = max(total.max_rel_error, relative)
    # Most chunks of a large tensor cannot raise the other two, which the maxima above already show.
    if largest > total.max_mixed_error:
        mixed = size + 1
        total.max_mixed_error = max(total.max_mixed_error, _largest_quotient(error, mixed, out=mixed))
    if dtype.kind in "biu":
        total.max_ulp = total.max_abs_error
    elif relative * 2.0 ** _format_of(dtype).bits > total.max_ulp:
        total.max_ulp = max(total.max_ulp, _largest_in_ulps(error, size, _format_of(dtype)))


def _largest(array: Floats) -> float:
    return float(np.maximum.reduce(array, initial=0))


def _largest_quotient(error: Floats, scale: Floats, out: Floats | None = None) -> float:
    return float(np.fmax.reduce(np.divide(error, scale, out=out), initial=0))


@cache
def _format_of(dtype: np.dtype[Any]) -> Format:
    return FORMATS[dtype.name]


def _largest_in_ulps(error: Floats, size: Floats, stored: Format) -> float:
    """This overwrites `size`."""
    bits = size.view(np.uint64)
    bits &= np.uint64(0x7FF << 52)  # leaves the power of two below
    size.clip(stored.min_normal, np.inf, out=size)  # three times as fast as `maximum`
    return _largest_quotient(error, size, out=size) * 2.0 ** (stored.bits - 1)
