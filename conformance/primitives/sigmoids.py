"""The S-shaped functions and the activations that they gate.

They follow most convolutions of a model, so their radii are closed forms rather than bounded
arithmetic. docs/evidence/bounds.md derives the constants.
"""

import math
from typing import NamedTuple

import numpy as np

from conformance.arrays import Floats
from conformance.bounds import Bounded, Profile
from conformance.bounds.blocks import elementwise
from conformance.primitives import erf as error_function


class OwnError(NamedTuple):
    """In roundings: an absolute part, as production kernels have near zero, and a share of the result."""

    absolute: float
    relative: float
    # What the usual formulas add when each of their steps is rounded to 16 bits.
    stored_absolute: float
    stored_relative: float

    def at(self, size: Floats, profile: Profile) -> Floats:
        # An approximation errs the same way each time, so this part does not shrink in a typical run.
        working = (self.absolute + self.relative * size) * profile.working.unit
        if not profile.is_narrow:
            return working
        absolute = self.stored_absolute * profile.storage.unit / (2 if profile.is_typical else 1)
        return working + profile.joint(absolute, profile.storage.growth(self.stored_relative) * size)


_SIGMOID_ERROR = OwnError(3, 5, 1, 3)
_TANH_ERROR = OwnError(11, 6, 3, 3)
_ERF_ERROR = OwnError(12, 6, 1, 2)
_SWISH_GATE_ERROR = OwnError(3, 6, 1, 4)
_MISH_GATE_ERROR = OwnError(17, 7, 1.5, 4)
_GELU_GATE_ERROR = OwnError(9, 6, 1.5, 3)
# Limits on the first and second derivatives of swish, mish and gelu.
_STEEPEST, _MOST_CURVED = 1.13, 0.8
# Beyond this the gates are 0 or 1, even in float64's rounding of 1.
_SATURATED = 40.0
_GELU_LINEAR = math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR


def sigmoid(x: Bounded) -> Bounded:
    value = _sigmoid(x.value)
    return curve(x, value, _SIGMOID_ERROR.at(value, x.profile), _sigmoid_change(x, 1))


def tanh(x: Bounded) -> Bounded:
    """Many kernels compute it from `exp`, which leaves an absolute error near zero."""
    value = np.tanh(x.value)
    return curve(x, value, _TANH_ERROR.at(np.abs(value), x.profile), 2 * _sigmoid_change(x, 2))


def erf(x: Bounded) -> Bounded:
    if x.profile.probe:
        return elementwise(lambda part: part.like(error_function.erf(part.value)), x)
    value = error_function.erf(x.value)
    carried = 0.0
    if not x.is_exact:
        carried = np.minimum(_STEEPEST * np.exp(-(np.fmax(np.abs(x.value) - x.radius, 0) ** 2)) * x.radius, 2)
    return curve(x, value, _ERF_ERROR.at(np.abs(value), x.profile), carried)


def swish(x: Bounded) -> Bounded:
    gate = _sigmoid(x.value)
    return _gated(x, gate, gate * (1 - gate), _SWISH_GATE_ERROR)


def mish(x: Bounded) -> Bounded:
    if x.profile.probe:
        x.profile.probe.exponential(x.value)
    # tanh(softplus(x)) as a ratio, which takes one exponential.
    growth = np.exp(np.minimum(x.value, _SATURATED))
    numerator = growth * (growth + 2)
    gate = numerator / (numerator + 2)
    return _gated(x, gate, (1 - gate * gate) * growth / (growth + 1), _MISH_GATE_ERROR)


def gelu(x: Bounded) -> Bounded:
    if x.profile.probe:
        return elementwise(lambda part: part * error_function.erfc(part.value * -math.sqrt(0.5)) / 2, x)
    gate = error_function.erfc(x.value * -math.sqrt(0.5)) / 2
    return _gated(x, gate, np.exp(x.value**2 / -2) * (_GELU_LINEAR / 2), _GELU_GATE_ERROR)


def gelu_tanh(x: Bounded, linear: float = _GELU_LINEAR, cubic: float = _GELU_CUBIC) -> Bounded:
    """x/2 · (1 + tanh(linear·x + cubic·x³))."""
    near = np.clip(x.value, -_SATURATED, _SATURATED)
    gate = _sigmoid(2 * near * (linear + cubic * near**2))
    return _gated(x, gate, 2 * gate * (1 - gate) * (linear + 3 * cubic * near**2), _GELU_GATE_ERROR)


def _sigmoid(value: Floats) -> Floats:
    return 1 / (1 + np.exp(-value))


def _sigmoid_change(x: Bounded, rate: int) -> Floats | float:
    """How far σ(rate · x) moves within x's radius: it is steepest at the point nearest to zero."""
    if not x.radius.any():
        return 0.0
    decay = np.exp(rate * np.fmin(x.radius - np.abs(x.value), 0))
    return np.minimum(rate * x.radius * decay / (1 + decay) ** 2, 1.0)


def _gated(x: Bounded, gate: Floats, gate_slope: Floats, error: OwnError) -> Bounded:
    """x · gate(x). At −∞ the formula gives NaN and the limit is 0, so that is left open."""
    if x.profile.probe:
        return x.like(x.value * gate)
    slope = np.fmin(np.abs(gate + x.value * gate_slope) + _MOST_CURVED * x.radius, _STEEPEST)
    own = (np.abs(x.value) + x.radius) * error.at(gate, x.profile) + x.profile.underflow
    result = curve(x, x.value * gate, own, slope * x.radius)
    return result if np.isfinite(x.value).all() else result.unspecified(np.isneginf(x.value))


def curve(x: Bounded, value: Floats, own: Floats, carried: Floats | float) -> Bounded:
    """A function of `x` that cannot overflow, with its `own` error and the input's, `carried` through."""
    if x.profile.probe:
        return x.like(value)
    value, radius = np.asarray(value), np.asarray(own + carried)
    if np.isfinite(radius).all() and np.isfinite(x.radius).all():
        return Bounded(value, radius, np.asarray(np.abs(value)), x.profile)
    return x.like(value, np.where(np.isfinite(value), radius, 0.0)).unspecified(np.isinf(x.radius))
