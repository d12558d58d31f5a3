"""The activations by several formulas each, and their slopes."""

from collections.abc import Callable

import numpy as np

from conformance.arrays import Array
from conformance.jobs.strength.alternatives.style import Style, single

Formula = Callable[[Style, Array], Array]


def logistic(style: Style, x: Array) -> Array:
    if style.sigmoids == "tanh":
        return style.multiply_add(np.tanh(x / 2), 0.5, 0.5)
    if style.sigmoids == "exp":
        return 1 / (1 + style.exp(-x))
    decay = style.exp(-np.abs(x))
    return style.divide(np.where(x < 0, decay, 1), 1 + decay)


def tanh(style: Style, x: Array) -> Array:
    if style.sigmoids != "exp":
        return np.tanh(x)
    return 1 - 2 / (style.exp(2 * x) + 1) if style.regrouped else 2 * logistic(style, 2 * x) - 1


def _mish(style: Style, x: Array) -> Array:
    if style.sigmoids == "library":
        return x * np.tanh(np.maximum(x, 0) + np.log1p(style.exp(-np.abs(x))))
    growth = style.exp(x)
    if style.sigmoids == "tanh":
        return x * np.tanh(np.where(x > 20, x, np.log(1 + growth)))
    square = style.multiply_add(growth, growth, 2 * growth)
    return np.where(x <= -0.6, x * style.divide(square, square + 2), x * (1 - 2 / (square + 2)))


def _swish(style: Style, x: Array) -> Array:
    if style.sigmoids == "tanh":
        return style.multiply_add(x / 2, np.tanh(x / 2), x / 2)
    return style.divide(x, 1 + style.exp(-x)) if style.sigmoids == "exp" else x * logistic(style, x)


def _gelu(style: Style, x: Array) -> Array:
    inner = (
        x * style.multiply_add(x * x, 0.035677, 0.797885)
        if style.regrouped
        else 0.797885 * x + 0.035677 * x**3
    )
    return x * logistic(style, 2 * inner) if style.sigmoids == "exp" else x / 2 * (1 + np.tanh(inner))


def _leaky(leak: float) -> Formula:
    return lambda style, x: (
        np.maximum(x, leak * x) if style.branchless else x * single(np.where(x > 0, 1, leak))
    )


def _exponential(scale: float, alpha: float) -> Formula:
    def formula(style: Style, x: Array) -> Array:
        low, gain = np.minimum(x, 0), float(single(scale) * alpha)
        if style.regrouped:
            return np.where(x >= 0, scale * x, style.multiply_add(style.exp(low), gain, -gain))
        dip = np.expm1(low) if style.sigmoids == "library" else style.exp(low) - 1
        return scale * np.maximum(x, 0) + gain * dip

    return formula


def _with_tails(style: Style, x: Array, low: float, high: float, middle: Array, slope: float) -> Array:
    """From 0 at `low` to 1 at `high`."""
    if style.branchless:
        return style.multiply_add(x - np.clip(x, low, high), slope, np.clip(middle, 0, 1))
    if style.regrouped:
        below, above = (style.multiply_add(x, slope, level) for level in (-slope * low, 1 - slope * high))
    else:
        below, above = slope * (x - low), style.multiply_add(x - high, slope, 1)
    return np.where(x < low, below, np.where(x > high, above, middle))


def _stair(style: Style, x: Array) -> Array:
    step = np.floor(x / 2)
    if style.branchless:
        return step + np.maximum(x - 2 * step - 1, 0)
    return np.where(np.floor(x) % 2 == 0, step, x - np.floor(x) + step)


def _hard_mish(style: Style, x: Array) -> Array:
    return np.where(x > 0, x, np.where(x > -2, style.multiply_add(x, x / 2, x), 0))


def shares(style: Style, weights: Array, axis: int = 1) -> Array:
    return style.divide(weights, np.expand_dims(style.sum(weights, axis, single(1e-4)), axis))


_FORMULAS: dict[str, Formula] = {
    "linear": lambda style, x: x,
    "relu": lambda style, x: np.maximum(x, 0) if style.branchless else np.where(x > 0, x, 0),
    "leaky": _leaky(0.1),
    "revleaky": _leaky(0.1),
    "relie": _leaky(0.01),
    "ramp": lambda style, x: (
        np.maximum(1.1 * x, 0.1 * x) if style.branchless else style.multiply_add(x, 0.1, np.maximum(x, 0))
    ),
    "logistic": logistic,
    "loggy": lambda style, x: np.tanh(x / 2) if style.sigmoids == "tanh" else 2 * logistic(style, x) - 1,
    "tanh": tanh,
    "elu": _exponential(1, 1),
    "selu": _exponential(1.0507, 1.6732),
    "hardtan": lambda style, x: np.clip(x, -1, 1),
    "lhtan": lambda style, x: _with_tails(style, x, 0, 1, x, 0.001),
    "plse": lambda style, x: _with_tails(style, x, -4, 4, (x + 4) / 8, 0.01),
    "stair": _stair,
    "relu6": lambda style, x: np.fmin(np.fmax(x, 0), 6),
    "swish": _swish,
    "mish": _mish,
    "hard_mish": _hard_mish,
    "gelu": _gelu,
    "normalize_channels": lambda style, x: np.where(x > 0, shares(style, np.maximum(x, 0)), 0),
    "normalize_channels_softmax": lambda style, x: shares(style, style.exp(x)),
    "normalize_channels_softmax_maxval": lambda style, x: shares(
        style, style.exp(x - x.max(1, keepdims=True))
    ),
}
# From the output, as in darknet.
_SLOPES: dict[str, Formula] = {
    "linear": lambda style, y: np.ones_like(y),
    "relu": lambda style, y: y > 0,
    "leaky": lambda style, y: np.where(y > 0, 1, 0.1),
    "relie": lambda style, y: np.where(y > 0, 1, 0.01),
    "ramp": lambda style, y: (y > 0) + single(0.1),
    "logistic": lambda style, y: style.multiply_add(-y, y, y) if style.regrouped else y * (1 - y),
    "loggy": lambda style, y: style.multiply_add(-y / 2, y, 0.5),
    "tanh": lambda style, y: (1 - y) * (1 + y) if style.regrouped else style.multiply_add(-y, y, 1),
    "elu": lambda style, y: np.minimum(y, 0) + 1,
    "selu": lambda style, y: np.where(y >= 0, 1.0507, y + 1.0507 * 1.6732),
    "hardtan": lambda style, y: np.abs(y) < 1,
    "lhtan": lambda style, y: np.where((y > 0) & (y < 1), 1, 0.001),
    "plse": lambda style, y: np.where((y < 0) | (y > 1), 0.01, 0.125),
    "stair": lambda style, y: np.floor(y) != y,
}


def activation(style: Style, x: Array, *, activation: str) -> Array:
    return _FORMULAS[activation](style, x)


def activation_backward(
    style: Style, x: Array, delta: Array, *, activation: str, previous_delta: Array | None = None
) -> Array:
    return delta * single(_SLOPES[activation](style, _FORMULAS[activation](style, x)))
