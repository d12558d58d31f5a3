"""The precision grade: reduced-precision arithmetic that hides inside a long sum's worst-case bound."""

import math
from dataclasses import dataclass

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Expected

_SAMPLE = 1 << 14
# Repeated values repeat their rounding errors, which then add up instead of averaging out.
_MIN_DISTINCT = 32
# In units of the typical error below. A sequential sum, the worst order, has an RMS of about 0.5.
_RMS_LIMIT = 3.0
_BIAS_LIMIT = 1.0
_STANDARD_ERRORS = 6


@dataclass(frozen=True)
class Grade:
    effective_bits: float = math.nan  # the output's RMS over the error's, as a power of two
    warning: str = ""


def grade(actual: Array, expected: Expected) -> Grade:
    if expected.magnitude is None or actual.size < _MIN_DISTINCT:
        return Grade()
    step = (actual.size // _SAMPLE) | 1
    got, value, bound, magnitude = (
        array.flat[::step] for array in (actual, expected.value, expected.bound, expected.magnitude)
    )
    with np.errstate(all="ignore"):
        error = got - value
        graded = (np.abs(error) <= bound) & (bound > 0) & np.isfinite(bound) & (magnitude > 0)
        error, value, bound, magnitude = error[graded], value[graded], bound[graded], magnitude[graded]
        if not error.any() or np.unique(value[: 64 * _MIN_DISTINCT]).size < _MIN_DISTINCT:
            return Grade()
        bits = float(np.log2(np.linalg.norm(value) / np.linalg.norm(error)))
        # Independent roundings cost one share of the bound where terms cancel, and √terms shares where not.
        typical = bound / expected.terms * (1 + math.sqrt(expected.terms) * np.abs(value) / magnitude)
        outward = np.sign(value) * error / typical
        rms, bias = float(np.sqrt(np.mean(outward**2))), float(outward.mean())
    if abs(bias) > _BIAS_LIMIT + _STANDARD_ERRORS * outward.std() / math.sqrt(outward.size):
        direction = "away from" if bias > 0 else "toward"
        return Grade(
            bits, f"within the bound, but biased {direction} zero: precision of about {bits:.0f} bits"
        )
    if rms > _RMS_LIMIT:
        return Grade(
            bits, f"within the bound, but noisier than its profile: precision of about {bits:.0f} bits"
        )
    return Grade(bits)
