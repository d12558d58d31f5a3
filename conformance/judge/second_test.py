"""The second test: where a worst case is slack, errors are held to those of correct runs.

Each error is measured in its element's typical radius, of which a correct run's RMS is about 0.4. The limits
are calibrated, not derived; docs/evidence/bounds.md has the runs.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Expected
from conformance.bounds.profile import BRAIN, PEAK
from conformance.judge.measure import Measurement, deviation

STATISTICAL = "statistical"

_RMS_LIMIT = 1.0
_BIAS_LIMIT = 0.75
_GAIN_LIMIT = 2.0  # in roundings
# Few different values say little, so each limit grows by this over the root of their number.
_SAMPLING = 2.5
_ENOUGH_VALUES = 4096
_GLANCE = 1024
_MOST_ERROR = 0.2
# A float32 bound is slack only for a very long sum. An output with this many right bits is left to the grade.
_ENOUGH_BITS = 10


@dataclass(frozen=True)
class Excess:
    """In typical radii."""

    rms: float
    bias: float  # the larger of the mean error, and the mean error away from zero
    peak: float
    values: int
    gain: float = 0.0  # a factor on the whole output, as a share of its limit

    @property
    def ratio(self) -> float:
        """Above 1 fails."""
        return max(ratio for ratio, _ in self._tests)

    def __str__(self) -> str:
        return next(text for ratio, text in self._tests if ratio > 1 or ratio == self.ratio)

    @property
    def _tests(self) -> list[tuple[float, str]]:
        sampling = _SAMPLING / math.sqrt(self.values)
        return [
            (self.rms / (_RMS_LIMIT + sampling), "the RMS error is too large for a correct run"),
            (self.bias / (_BIAS_LIMIT + sampling), "the errors are more biased than a correct run's"),
            (self.peak / PEAK, "some errors are too large for a correct run"),
            (self.gain, "all of it is scaled, by more than a correct run's roundings share"),
        ]


def applies(actual: Array, expected: Expected, largest_error: float) -> bool:
    if expected.typical is None or expected.slack or not largest_error:
        return bool(expected.typical and expected.slack)
    if expected.watched:
        with np.errstate(all="ignore"):
            sample = expected.value.flat[:: actual.size // _ENOUGH_VALUES | 1]
            return not largest_error * 2**expected.watched <= np.sqrt(np.mean(np.square(sample, dtype=float)))
    # Nearly every output is far more precise than that, which its first elements already show.
    if largest_error * 2**_ENOUGH_BITS <= np.abs(expected.value.flat[:_GLANCE]).mean():
        return False
    found = deviation(actual, expected)
    kept = np.isfinite(found.bound) & np.isfinite(found.value)
    with np.errstate(all="ignore"):
        return bool(np.linalg.norm(found.error[kept]) * 2**_ENOUGH_BITS > np.linalg.norm(found.value[kept]))


def tightened(expected: Expected, radius: Floats, times: float = PEAK) -> Expected:
    """With no element allowed more than that many typical radii. Across a jump the bound stays."""
    with np.errstate(all="ignore"):
        others = tuple(
            (
                value,
                np.where(
                    (value == expected.value) & (bound == expected.bound),
                    np.minimum(bound, times * radius),
                    bound,
                ),
            )
            for value, bound in expected.alternatives
        )
        bound = np.minimum(expected.bound, np.where(np.isfinite(expected.value), times * radius, np.inf))
        return replace(expected, bound=bound, alternatives=others)


def failing_part(actual: Array, expected: Expected, found: Measurement) -> tuple[Expected, str] | None:
    """For an output within its bound that fails this test: the limit that shows where, and why it fails."""
    if not applies(actual, expected, found.max_abs_error):
        return None
    radius = expected.typical_radius()
    over = excess(actual, expected, radius)
    if over.ratio <= 1:
        return None
    times = PEAK if over.peak > PEAK else _GAIN_LIMIT / PEAK if over.gain > 1 else _BIAS_LIMIT
    return tightened(expected, radius, times), f"{STATISTICAL}: {over}"


def is_mostly_error(actual: Array, expected: Expected) -> bool:
    """An output this far off shows nothing by passing, as in float16 coordinates on a large noisy image."""
    step = actual.size // _ENOUGH_VALUES | 1
    found = deviation(actual.reshape(-1)[::step], expected.moved(lambda array: array.reshape(-1)[::step]))
    kept = np.isfinite(found.error) & np.isfinite(found.value) & np.isfinite(found.bound)
    if not kept.any():
        return False
    value = found.value[kept]
    # Where all values are alike, their size stands in for their spread.
    signal = max(value.std(), np.abs(value).mean() / 10, expected.profile.storage.min_normal)
    return bool(np.sqrt(np.mean(found.error[kept] ** 2)) > _MOST_ERROR * signal)


def excess(actual: Array, expected: Expected, radius: Floats) -> Excess:
    with np.errstate(all="ignore"):
        kept = (radius > 0) & np.isfinite(radius) & np.isfinite(expected.value)
        for other, bound in expected.alternatives:
            kept &= (other == expected.value) & (bound == expected.bound)  # no jump is in reach
        if not kept.any():
            return Excess(0, 0, 0, 1)
        value = expected.value[kept]
        errors = (actual[kept].astype(np.float64) - value) / radius[kept]
        if not np.isfinite(errors).all():
            return Excess(0, 0, math.inf, 1)
        # What may flush to zero errs toward it every time.
        clear = errors * (np.abs(value) > 2 * radius[kept])
        bias = max(abs(clear.mean()), abs(np.mean(clear * np.sign(value))))
        values = np.unique(value[:: value.size // _ENOUGH_VALUES | 1]).size
        has_gain = expected.is_one_step and expected.profile.storage.bits <= BRAIN.bits
        gain = _gain(errors, value / radius[kept], values) if has_gain else 0.0
        return Excess(math.sqrt(np.mean(errors**2)), float(bias), float(np.abs(errors).max()), values, gain)


def _gain(errors: Floats, value: Floats, values: int) -> float:
    """In bfloat16 an error of 1% is like a few roundings, but those do not all follow the value."""
    kept = np.abs(value) * PEAK * BRAIN.unit > 1  # elsewhere cancellation sets the error
    errors, value = errors[kept], value[kept]
    explained, size = errors @ value, value @ value
    if not 2 * explained**2 > size * (errors @ errors):  # it is not most of the error
        return 0.0
    sampling = _SAMPLING * math.sqrt(value.size / size / min(values, value.size))
    return float(abs(explained) / size / (_GAIN_LIMIT * BRAIN.unit + sampling))
