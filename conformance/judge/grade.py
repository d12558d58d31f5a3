"""The precision grade: how many bits an output has, and which narrower arithmetic that suggests."""

import math
from dataclasses import dataclass

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Expected, Profile
from conformance.bounds.profile import BRAIN, HALF

_SAMPLE = 1 << 14
# Repeated values repeat their rounding errors, which then add up instead of averaging out.
_MIN_DISTINCT = 32
# In units of the typical error below. A sequential sum, the worst order, has an RMS of about 0.5.
_RMS_LIMIT = 3.0
_BIAS_LIMIT = 1.0
_STANDARD_ERRORS = 6
# Roundings average a bit less than their worst case; truncation and a chain of steps cost up to two.
_BITS_AROUND_FORMAT = 2
# Independent errors fall on the same side of their median half the time, and smooth ones nearly always.
_MOST_ALIKE = 0.75


@dataclass(frozen=True)
class Grade:
    effective_bits: float = math.nan  # the output's RMS over the error's, as a power of two
    warning: str = ""


@dataclass(frozen=True)
class _Sample:
    got: Floats
    value: Floats
    bound: Floats
    magnitude: Floats
    terms: int

    @classmethod
    def of(cls, actual: Array, expected: Expected, *, failed: bool) -> "_Sample | None":
        if expected.magnitude is None or actual.size < _MIN_DISTINCT:
            return None
        step = (actual.size // _SAMPLE) | 1
        got, value, bound, magnitude = (
            array.reshape(-1)[::step].astype(np.float64)
            for array in (actual, expected.value, expected.bound, expected.magnitude)
        )
        error = np.abs(got - value)
        kept = np.isfinite(error) & np.isfinite(bound) & (magnitude > 0)
        if not failed:
            kept &= (error <= bound) & (bound > 0)
        if not error[kept].any() or np.unique(value[kept][: 64 * _MIN_DISTINCT]).size < _MIN_DISTINCT:
            return None
        return cls(got[kept], value[kept], bound[kept], magnitude[kept], expected.terms)

    @property
    def error(self) -> Floats:
        return self.got - self.value

    @property
    def bits(self) -> float:
        return float(np.log2(np.linalg.norm(self.value) / np.linalg.norm(self.error)))

    def in_typical_errors(self, profile: Profile) -> Floats:
        """Signed away from zero."""
        coherence = np.abs(self.value) / self.magnitude
        # Independent roundings cost one share of the bound where terms cancel, and √terms shares where not.
        typical = self.bound / self.terms * (1 + math.sqrt(self.terms) * coherence)
        if profile.multiplicand != profile.accumulator or profile.winograd_tile or profile.fourier:
            # Here the bound is mostly the operands' error, which does not grow with the length of the sum.
            typical *= math.sqrt(self.terms)
        return np.asarray(np.sign(self.value) * self.error / typical)

    def is_noise(self) -> bool:
        """Whether the errors follow neither place nor value, as a wrong constant's or formula's do."""
        relative = np.sign(self.value) * self.error / self.magnitude
        centred = relative - np.median(relative)
        # A few large errors, or one factor on everything, are not rounding.
        if np.median(np.abs(centred)) < np.sqrt(np.mean(relative**2)) / _STANDARD_ERRORS:
            return False
        _, by_value = np.unique(self.value, return_index=True)
        sides = centred > 0
        return all(np.mean(order[1:] == order[:-1]) < _MOST_ALIKE for order in (sides, sides[by_value]))


def grade(actual: Array, expected: Expected) -> Grade:
    """For an output within its bound, where a long sum's worst case can hide narrow arithmetic."""
    with np.errstate(all="ignore"):
        sample = _Sample.of(actual, expected, failed=False)
        if sample is None:
            return Grade()
        outward = sample.in_typical_errors(expected.profile)
        rms, bias = math.sqrt(np.mean(outward**2)), float(outward.mean())
        if abs(bias) > _BIAS_LIMIT + _STANDARD_ERRORS * outward.std() / math.sqrt(outward.size):
            symptom = f"biased {'away from' if bias > 0 else 'toward'} zero"
        elif rms > _RMS_LIMIT:
            symptom = "noisier than its profile"
        else:
            return Grade(sample.bits)
        precision = _narrower_format(sample, expected.profile) or _about(sample.bits)
        return Grade(sample.bits, f"within the bound, but {symptom}: {precision}")


def grade_failure(actual: Array, expected: Expected) -> Grade:
    """For an output beyond its bound. It warns only if the error looks like another profile's rounding."""
    profile = expected.profile
    with np.errstate(all="ignore"):
        sample = _Sample.of(actual, expected, failed=True)
        if sample is None:
            return Grade()
        warning = _narrower_format(sample, profile)
        return Grade(sample.bits, warning if warning and sample.is_noise() else "")


def is_noise(actual: Array, expected: Expected) -> bool:
    """Whether the errors look like some arithmetic's rounding, and not like a wrong constant or formula."""
    with np.errstate(all="ignore"):
        sample = _Sample.of(actual, expected, failed=True)
        return bool(sample and sample.is_noise())


def _narrower_format(sample: _Sample, profile: Profile) -> str:
    """Name the format, if it is narrower than the profile's and rounding to it would give such errors."""
    averaging = math.log2(sample.terms) / 2
    estimates = [sample.bits]
    if sample.is_noise():
        # Where no terms cancel, their roundings average out and the sum has more bits than they do.
        estimates.append(np.log2(np.linalg.norm(sample.magnitude) / np.linalg.norm(sample.error)) - averaging)
    # A narrow result shows in its low bits; only a sum of products can hide narrow operands.
    if BRAIN.holds(sample.got).all():
        suspects = [("bfloat16", "bfloat16", BRAIN.bits)]
    elif HALF.holds(sample.got).all():
        suspects = [("float16", "float16", HALF.bits)]
    elif sample.terms > 2:
        suspects = [("tf32", "tf32 or float16", HALF.bits), ("bfloat16", "bfloat16", BRAIN.bits)]
    else:
        return ""
    for name, likeness, bits in suspects:
        is_near = any(abs(estimate - bits) <= _BITS_AROUND_FORMAT for estimate in estimates)
        if is_near and bits < profile.multiplicand.bits:
            return f"{_about(bits)}, as in {likeness}; {advice_for(name)}"
    fits_running_sums = HALF.bits - averaging - _BITS_AROUND_FORMAT <= sample.bits <= HALF.bits
    if suspects[0][0] == "float16" and fits_running_sums and profile.accumulator.bits > HALF.bits:
        return (
            f"precision of under {HALF.bits} bits, as in sums kept in float16; {advice_for('float16-sums')}"
        )
    return ""


def _about(bits: float) -> str:
    return f"precision of about {bits:.0f} bits"


def advice_for(name: str) -> str:
    return f'if that is meant, declare PROFILE = "{name}" or give --profile {name}'
