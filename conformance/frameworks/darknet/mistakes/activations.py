"""Mistakes in darknet's activation functions. Each shows in every layer that applies the function."""

import math
from collections.abc import Callable

import numpy as np

from conformance.bounds import Bounded, exp
from conformance.bounds.pieces import jump, kink, where
from conformance.bounds.profile import SINGLE
from conformance.frameworks.darknet.arithmetic.activations import ACTIVATIONS, Activation
from conformance.judge.causes.catalogue import Result, Right, fitted, mistake
from conformance.primitives.sigmoids import gelu, mish, sigmoid

_SUMMING = ("activation", "convolutional", "deconvolutional", "connected", "local", "shortcut", "rnn", "crnn")
_FORWARD = (*_SUMMING, "sam", "scale_channels")
_IN_THE_FORK = tuple(name for name in _FORWARD if name != "deconvolutional")
_WITH_MISH = ("activation", "convolutional", "shortcut")
_BACKWARD = tuple(f"{name}_backward" for name in _FORWARD[:6])
_EXP_OVERFLOWS = math.log(SINGLE.max)
_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


@mistake(*_FORWARD, *_BACKWARD)
def leaky_slope_torch(right: Right, activation: str) -> Result:
    """Gives leaky the slope 0.01, the default of torch and ONNX.

    Use 0.1.
    """
    return right(activation="relie") if activation in ("leaky", "revleaky") else None


@mistake(*_FORWARD, *_BACKWARD)
def leaky_slope_tensorflow(right: Right, activation: str) -> Result:
    """Gives leaky the slope 0.2, TensorFlow's default.

    Use 0.1.
    """
    wrong = Activation(lambda x: kink(x, 0, x, x * 0.2), lambda x, y: jump(x, 0, 1.0, 0.2))
    return right(activation=wrong) if activation in ("leaky", "revleaky") else None


@mistake(*_FORWARD)
def leaky_slope_half(right: Right, activation: str) -> Result:
    """Holds leaky's slope in float16, where it is 0.09998.

    Keep the constant 0.1 in float32.
    """
    wrong = Activation(lambda x: kink(x, 0, x, x * float(np.float16(0.1))))
    return right(activation=wrong) if activation in ("leaky", "revleaky") else None


@fitted(*_FORWARD, *_BACKWARD, text="the activation's slope below zero were {}", right_value=0.1)
def _leak(slope: float, right: Right, activation: str) -> Result:
    wrong = Activation(lambda x: kink(x, 0, x, x * slope), lambda x, y: jump(x, 0, 1.0, slope))
    return right(activation=wrong) if activation in ("leaky", "revleaky") else None


@mistake(*_BACKWARD)
def slope_at_zero(right: Right, activation: str) -> Result:
    """Gives relu and leaky the slope 1 at exactly 0.

    Test x > 0, not x >= 0.
    """
    if activation not in ("relu", "leaky"):
        return None
    apply, leak = (
        (ACTIVATIONS["relu"].apply, 0.0) if activation == "relu" else (ACTIVATIONS["leaky"].apply, 0.1)
    )
    return right(activation=Activation(apply, lambda x, y: jump(-x, 0, leak, 1.0)))


@mistake(*_BACKWARD)
def slope_from_input(right: Right, activation: str) -> Result:
    """Feeds the activation's input to darknet's slope formulas for logistic and tanh.

    Feed them its output: y(1 - y) and 1 - y^2.
    """
    if activation not in ("logistic", "tanh"):
        return None
    function = ACTIVATIONS["logistic" if activation == "logistic" else "tanh"]
    slope = function.slope
    assert slope
    return right(activation=Activation(function.apply, lambda x, y: slope(y, x)))


@mistake(*_SUMMING, "logistic")
def logistic_overflow(right: Right, x: Bounded, activation: str | None = None) -> Result:
    """Computes the logistic function as exp(x) / (1 + exp(x)), which is NaN above 88.7.

    Compute 1 / (1 + exp(-x)).
    """
    wrong = _nan_above(_EXP_OVERFLOWS, sigmoid)
    if activation is None:
        return wrong.apply(x)
    return right(activation=wrong) if activation == "logistic" else None


@mistake("activation", "convolutional", "logistic")
def logistic_nan_lost(right: Right, x: Bounded, activation: str | None = None) -> Result:
    """Clamps the logistic function's input with vector minima and maxima, which turns NaN into 0.

    Order the operands so that NaN passes, or select it back in.
    """
    if activation not in (None, "logistic") or np.isfinite(x.value).all():
        return None
    wrong = Activation(lambda x: where(~np.isnan(x.value) | np.isinf(x.radius), sigmoid(x), 0.0))
    return wrong.apply(x) if activation is None else right(activation=wrong)


@mistake(*_SUMMING)
def tanh_overflow(right: Right, activation: str) -> Result:
    """Computes tanh as (exp(2x) - 1) / (exp(2x) + 1) in float32, which is NaN above 44.4.

    Call the library's tanh, or clamp x first.
    """
    wrong = _nan_above(_EXP_OVERFLOWS / 2, ACTIVATIONS["tanh"].apply)
    return right(activation=wrong) if activation == "tanh" else None


@mistake(*_WITH_MISH)
def mish_overflow(right: Right, activation: str) -> Result:
    """Squares exp(x) in mish with no cutoff, which gives NaN above 44.4.

    Return x itself above 20.
    """

    def overflowing(x: Bounded) -> Bounded:
        # A port that multiplies by x before it divides overflows a little sooner, to infinity.
        y = _nan_above(_EXP_OVERFLOWS / 2, mish).apply(x)
        return y.unspecified((x.value * np.exp(2 * x.value) > SINGLE.max) & ~np.isnan(y.value))

    return right(activation=Activation(overflowing)) if activation == "mish" else None


@mistake(*_WITH_MISH, "crnn")
def swish_hard(right: Right, activation: str) -> Result:
    """Computes swish as hard swish, x * relu6(x + 3) / 6.

    Multiply x by its logistic function.
    """
    wrong = Activation(lambda x: x.settled() * (ACTIVATIONS["relu6"].apply(x + 3) / 6).settled())
    return right(activation=wrong) if activation == "swish" else None


@mistake(*_IN_THE_FORK)
def gelu_erf(right: Right, activation: str) -> Result:
    """Computes gelu with erf, as torch does by default.

    Use the tanh approximation.
    """
    return right(activation=Activation(gelu)) if activation == "gelu" else None


@mistake(*_FORWARD)
def selu_full_constants(right: Right, activation: str) -> Result:
    """Uses selu's published constants in full, as the frameworks do.

    Use darknet's shortened ones, 1.0507 and 1.6732.
    """
    wrong = Activation(lambda x: kink(-x, 0, (exp(x) - 1) * _SELU_ALPHA, x) * _SELU_SCALE)
    return right(activation=wrong) if activation == "selu" else None


@mistake("activation")
def relu6_unclamped(right: Right, activation: str) -> Result:
    """Computes relu6 as relu.

    Limit the result to 6.
    """
    return right(activation="relu") if activation == "relu6" else None


def _nan_above(limit: float, function: Callable[[Bounded], Bounded]) -> Activation:
    def apply(x: Bounded) -> Bounded:
        return where(~(x.value > limit), function(x), np.nan).unspecified(x.may_cross(limit))

    return Activation(apply)
