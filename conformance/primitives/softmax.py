"""Softmax and its logarithm, in one pass or several. docs/reference/ops/torch.md derives the bounds."""

from dataclasses import dataclass

import numpy as np

from conformance.arrays import Floats
from conformance.bounds import Bounded, Profile
from conformance.bounds.blocks import by_rows
from conformance.bounds.functions import EXP_ULPS, LOG_ULPS
from conformance.bounds.probe import Probe
from conformance.bounds.sums import DIVISION_ROUNDINGS, summation_error

# A logit may be multiplied by log₂e before the maximum is subtracted, or go into `exp` as it is.
_SCALINGS = 3
# The subtraction, and `exp`'s own scaling of its argument.
GAP_ROUNDINGS = 4
EXP_ROUNDINGS = 2 * EXP_ULPS
# An online softmax rescales its running sum at each new maximum, by a product with an exponential.
RESCALING_ROUNDINGS = EXP_ROUNDINGS + 1
_FAR = 1e4  # below the maximum by this, a weight is zero in every format


def softmax(x: Bounded, axis: int) -> Bounded:
    """Logits of −∞, or of the format's lowest number, get 0. A row with NaN, +∞ or only −∞ is NaN."""
    return by_rows(_softmax, x, axis) if x.value.size else x


def log_softmax(x: Bounded, axis: int) -> Bounded:
    return by_rows(_log_softmax, x, axis) if x.value.size else x


def flushed(profile: Profile) -> float:
    """Vectorised `exp` clamps its argument or flushes its result, near the smallest normal number."""
    return 2 * profile.working.min_normal


@dataclass(frozen=True)
class _Row:
    """Along the last axis. Errors of weights and of sums are relative."""

    top: Floats
    gap: Floats
    shares: Floats
    total: Floats
    shift: Floats  # how far each gap may be off
    sum_error: Floats  # of adding up, apart from the weights' own errors

    @classmethod
    def of(cls, x: Bounded) -> "_Row":
        profile = x.profile
        top = x.value.max(-1, keepdims=True)
        gap = x.value - top
        weights = np.exp(gap)
        total = weights.sum(-1, keepdims=True) + profile.epsilon("the divisor")
        # Equal logits round alike, even where they are a mask's −3.4e38.
        sizes = profile.joint(x.magnitude, np.abs(top)) * (gap < 0)
        own = profile.steps(GAP_ROUNDINGS, 1) * np.fmin(-gap, _FAR)
        shift = profile.joint(x.radius, profile.steps(_SCALINGS, 0) * sizes, own)
        rescalings: Floats | int = x.shape[-1] - 1
        if profile.is_typical:  # logits that rise evenly are rescaled by the same rounded factor each time
            records = (np.diff(np.maximum.accumulate(gap, -1)) > 0).sum(-1, keepdims=True)
            rescalings = np.minimum(records, total)
        sum_error = profile.joint(
            summation_error(weights, total, -1, profile) / total,
            profile.working.growth(RESCALING_ROUNDINGS) * rescalings,
            np.minimum(weights, profile.underflow).sum(-1, keepdims=True) / total,
        )
        return cls(top, gap, weights / total, total, shift, sum_error)

    def absorbed(self, unit: float) -> Floats:
        """The error of adding the sum's logarithm to the maximum. A mask's maximum must not swallow it."""
        logarithm = np.log(self.total)
        return np.minimum(unit * np.fmin(np.abs(self.top) + logarithm, _FAR), logarithm)

    def raised(self, error: Floats) -> Floats:
        """What each share gains when its logarithm rises by `error`. One that underflowed may come back."""
        gain = self.shares * np.expm1(error)
        return gain if error.max() < 1 else np.where(error < 1, gain, np.exp(self.gap + error) / self.total)

    def log_error(self, profile: Profile) -> Floats:
        """How far the shifts can move the logarithm of each share: by its own, against the others'."""
        rest = 1 - self.shares
        if profile.is_typical:
            squares = (self.shares * self.shift) ** 2
            return np.sqrt((rest * self.shift) ** 2 + _others(squares))
        # A share is 1 / (1 + Σ others / own), and the ratio moves by at most both shifts.
        raised = self.raised(self.shift)
        others = _others(raised)
        grown = np.log1p(rest * np.expm1(self.shift) + others * np.exp(self.shift))
        return np.fmin(grown, self.shift + np.log1p(others))


def _others(terms: Floats) -> Floats:
    return np.maximum(terms.sum(-1, keepdims=True) - terms, 0)


def _probed(x: Bounded, probe: Probe) -> tuple[Floats, Floats, Floats]:
    """The gaps to the maximum, their exponentials, and the sum of those."""
    top = x.value.max(-1, keepdims=True)
    probe.exponential(top)
    gap = x.value - top
    weights = np.exp(gap)
    total = weights.sum(-1, keepdims=True)
    return gap, weights, probe.total(total, lambda: total, x.shape[-1])


def _softmax(x: Bounded) -> Bounded:
    if x.profile.probe:
        _, weights, total = _probed(x, x.profile.probe)
        return x.like(weights / total)
    profile, row = x.profile, _Row.of(x)
    # It may also be exp(x − logsumexp(x)), where the logarithm's error is the exponent's.
    logarithm = np.log(row.total)
    through_log = profile.steps(2 * LOG_ULPS + GAP_ROUNDINGS, 0) * logarithm + row.absorbed(
        profile.steps(1, 0)
    )
    # In 16 bits: the weight, the sum, its reciprocal and the product.
    own = profile.steps(2 * EXP_ROUNDINGS + DIVISION_ROUNDINGS, 4)
    error = profile.joint(row.log_error(profile), profile.joint(row.sum_error, through_log, own))
    radius = np.fmin(row.raised(error), 1 + own)
    return _checked(x, row.shares, radius + (flushed(profile) + 2 * profile.underflow))


def _log_softmax(x: Bounded) -> Bounded:
    if x.profile.probe:
        gap, _, total = _probed(x, x.profile.probe)
        return x.like(gap - np.log(total))
    profile, row = x.profile, _Row.of(x)
    logarithm = np.log(row.total)
    value = row.gap - logarithm
    shared = profile.joint(
        row.sum_error,
        profile.steps(EXP_ROUNDINGS + 2 * LOG_ULPS, 2),
        profile.steps(2 * LOG_ULPS, 1) * logarithm,
        row.absorbed(profile.steps(1, 1)),
    )
    radius = profile.joint(row.log_error(profile), shared, profile.steps(2, 2) * np.abs(value))
    result = _checked(x, value, radius)
    # At the end of the range, rounding decides between the lowest number and −∞.
    return result.unspecified(np.isfinite(value) & (-value > profile.storage.max))


def _checked(x: Bounded, value: Floats, radius: Floats) -> Bounded:
    is_finite = np.isfinite(value)
    size = np.where(is_finite, np.abs(value), 0.0)
    result = Bounded(value, np.where(is_finite, np.nan_to_num(radius, nan=np.inf), 0.0), size, x.profile)
    return result if x.is_exact else result.unspecified(np.asarray(np.isinf(x.radius).any(-1, keepdims=True)))
