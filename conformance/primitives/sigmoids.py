"""The S-shaped functions and the activations that they gate.

They follow most convolutions of a model, so their radii are closed forms rather than bounded
arithmetic. docs/layers-activations-and-heads.md derives the constants, which are in units of u.
"""

import numpy as np

from conformance.arrays import Floats
from conformance.bounds import Bounded

# Each error is absolute: a constant, plus a multiple of the function's size.
_SIGMOID_ERROR = (3, 5)
_TANH_ERROR = (11, 6)
_SWISH_GATE_ERROR = (3, 6)
_MISH_GATE_ERROR = (17, 7)
_GELU_GATE_ERROR = (9, 6)
# Limits on the first and second derivatives of swish, mish and gelu.
_STEEPEST, _MOST_CURVED = 1.13, 0.8
# Beyond this the gates are 0 or 1, even in float64's rounding of 1.
_SATURATED = 40.0
_GELU_LINEAR, _GELU_CUBIC = 0.797885, 0.035677


def sigmoid(x: Bounded) -> Bounded:
    value = _sigmoid(x.value)
    return _curve(x, value, _own_error(x, value, _SIGMOID_ERROR), _sigmoid_change(x, 1))


def tanh(x: Bounded) -> Bounded:
    """Both darknets compute it from `exp`, which leaves an absolute error near zero."""
    value = np.tanh(x.value)
    return _curve(x, value, _own_error(x, np.abs(value), _TANH_ERROR), 2 * _sigmoid_change(x, 2))


def swish(x: Bounded) -> Bounded:
    gate = _sigmoid(x.value)
    return _gated(x, gate, gate * (1 - gate), _SWISH_GATE_ERROR)


def mish(x: Bounded) -> Bounded:
    # tanh(softplus(x)) as a ratio, which takes one exponential.
    growth = np.exp(np.minimum(x.value, _SATURATED))
    numerator = growth * (growth + 2)
    gate = numerator / (numerator + 2)
    return _gated(x, gate, (1 - gate * gate) * growth / (growth + 1), _MISH_GATE_ERROR)


def gelu(x: Bounded) -> Bounded:
    near = np.clip(x.value, -_SATURATED, _SATURATED)
    gate = _sigmoid(2 * near * (_GELU_LINEAR + _GELU_CUBIC * near**2))
    gate_slope = 2 * gate * (1 - gate) * (_GELU_LINEAR + 3 * _GELU_CUBIC * near**2)
    return _gated(x, gate, gate_slope, _GELU_GATE_ERROR)


def _sigmoid(value: Floats) -> Floats:
    return 1 / (1 + np.exp(-value))


def _own_error(x: Bounded, size: Floats, error: tuple[int, int]) -> Floats:
    constant, factor = np.sqrt(error) if x.profile.is_typical else error
    return (constant + factor * size) * x.profile.storage.unit


def _sigmoid_change(x: Bounded, rate: int) -> Floats | float:
    """How far σ(rate · x) moves within x's radius: it is steepest at the point nearest to zero."""
    if not x.radius.any():
        return 0.0
    decay = np.exp(rate * np.fmin(x.radius - np.abs(x.value), 0))
    return np.minimum(rate * x.radius * decay / (1 + decay) ** 2, 1.0)


def _gated(x: Bounded, gate: Floats, gate_slope: Floats, error: tuple[int, int]) -> Bounded:
    """x · gate(x). At −∞ the formula gives NaN and the limit is 0, so that is left open."""
    slope = np.fmin(np.abs(gate + x.value * gate_slope) + _MOST_CURVED * x.radius, _STEEPEST)
    own = (np.abs(x.value) + x.radius) * _own_error(x, gate, error) + x.profile.underflow
    result = _curve(x, x.value * gate, own, slope * x.radius)
    return result if np.isfinite(x.value).all() else result.unspecified(np.isneginf(x.value))


def _curve(x: Bounded, value: Floats, own: Floats, carried: Floats | float) -> Bounded:
    radius = own + carried
    if np.isfinite(radius).all() and np.isfinite(x.radius).all():
        return Bounded(value, radius, np.abs(value), x.profile)
    return x.like(value, np.where(np.isfinite(value), radius, 0.0)).unspecified(np.isinf(x.radius))
