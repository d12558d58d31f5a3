"""Mistakes in the activations and the losses."""

import math

import numpy as np

from conformance.bounds import Bounded, where
from conformance.frameworks.torch.ops import axis_of
from conformance.frameworks.torch.ops.activations import halves
from conformance.frameworks.torch.ops.losses import Reduction
from conformance.judge.causes.catalogue import Result, Right, mistake
from conformance.primitives import rectifiers, sigmoids
from conformance.spec import Call

_LOSSES = ("torch.mse_loss", "torch.l1_loss", "torch.smooth_l1_loss")


def _lost_beyond(y: Bounded, exponent: Bounded, result: float) -> Bounded:
    """Where exp(exponent) overflows, in the working format or near it."""
    limit = math.log(y.profile.working.max)
    return where(exponent.value > limit, y.lift(result), y).unspecified(np.abs(exponent.value - limit) < 0.1)


@mistake("torch.gelu")
def gelu_other_form(right: Right, approximate: str) -> Result:
    """Computes the tanh approximation for the exact gelu, or the reverse.

    Use erf, unless `approximate` is "tanh".
    """
    return right(approximate="tanh" if approximate == "none" else "none")


@mistake("torch.gelu")
def gelu_by_sigmoid(input: Bounded) -> Result:
    """Computes x · σ(1.702x), the "quick" gelu.

    Use erf, or the tanh form if that is asked for.
    """
    return input * sigmoids.sigmoid(input * 1.702)


@mistake("torch.sigmoid")
def sigmoid_as_a_ratio_of_exp(right: Right, input: Bounded) -> Result:
    """Computes eˣ / (1 + eˣ), which is NaN once eˣ overflows.

    Compute 1 / (1 + e⁻ˣ).
    """
    return _lost_beyond(right(), input, np.nan)


@mistake("torch.tanh")
def tanh_as_a_ratio_of_exp(right: Right, input: Bounded) -> Result:
    """Computes (e²ˣ − 1) / (e²ˣ + 1), which is NaN once e²ˣ overflows.

    Compute 1 − 2 / (e²ˣ + 1), or call `tanh`.
    """
    return _lost_beyond(right(), input * 2, np.nan)


@mistake("torch.softplus")
def softplus_without_its_threshold(input: Bounded, beta: float) -> Result:
    """Always computes log(1 + exp(beta · x)) / beta, which overflows.

    Return x itself where beta · x is above `threshold`.
    """
    return _lost_beyond(rectifiers.softplus(input, beta), input * beta, np.inf)


@mistake("torch.logsigmoid")
def log_of_the_sigmoid(right: Right, input: Bounded) -> Result:
    """Takes the logarithm of the sigmoid, which is −∞ far below zero.

    Compute min(x, 0) − log(1 + exp(−|x|)).
    """
    return _lost_beyond(right(), -input, -np.inf)


@mistake("torch.hardsigmoid", "torch.hardswish")
def hard_sigmoid_slope_of_a_fifth(call: Call, input: Bounded) -> Result:
    """Has the slope 0.2, which is the default of ONNX and Keras 2.

    torch's is 1/6.
    """
    gate = rectifiers.hard_sigmoid(input, 0.2)
    return gate if call.name == "torch.hardsigmoid" else input * gate


@mistake("torch.mish")
def mish_as_silu(input: Bounded) -> Result:
    """Computes silu.

    Mish is x · tanh(softplus(x)).
    """
    return sigmoids.swish(input)


@mistake("torch.celu")
def celu_as_elu(input: Bounded, alpha: float) -> Result:
    """Does not divide the exponent by alpha.

    Below zero it is alpha · (exp(x / alpha) − 1).
    """
    return rectifiers.elu(input, alpha)


@mistake("torch.selu")
def selu_constants_cut_short(input: Bounded) -> Result:
    """Has the constants 1.0507 and 1.6733.

    Write them out: 1.0507009873554805 and 1.6732632423543772.
    """
    return rectifiers.elu(input, 1.6733, 1.0507)


@mistake("torch.leaky_relu")
def leaky_relu_as_a_maximum(input: Bounded, negative_slope: float) -> Result:
    """Computes max(x, slope · x), which is right only for slopes up to 1.

    Choose by the sign of x.
    """
    return where(input.value > 0, input * negative_slope, input) if negative_slope > 1 else None


@mistake("torch.relu", "torch.relu6")
def relu_drops_nan(right: Right, input: Bounded) -> Result:
    """Turns NaN into 0, as `fmax` and `x > 0 ? x : 0` do.

    torch passes it on: write `x < 0 ? 0 : x`.
    """
    return where(np.isnan(input.value), input.lift(0.0), right())


@mistake("torch.prelu")
def prelu_slopes_along_the_last_axis(input: Bounded, weight: Bounded) -> Result:
    """Runs the slopes along the last axis.

    They belong to axis 1.
    """
    return rectifiers.leaky(input, weight) if weight.shape == input.shape[-1:] else None


@mistake("torch.glu")
def glu_halves_swapped(right: Right, input: Bounded, dim: int) -> Result:
    """Takes the sigmoid of the first half.

    The second half is the gate.
    """
    axis = axis_of(dim, input.shape)
    return right(input=input.moved(lambda array: np.roll(array, halves(input, dim)[0].shape[axis], axis)))


@mistake(*_LOSSES)
def mean_over_the_batch_only(right: Right, input: Bounded, reduction: Reduction) -> Result:
    """Divides the sum by the batch's size.

    Divide by the number of elements.
    """
    return right(reduction="sum") / input.shape[0] if reduction == "mean" and input.shape else None


@mistake("torch.mse_loss")
def squared_error_halved(right: Right) -> Result:
    """Halves the squared error.

    torch has no factor of ½.
    """
    return right() / 2


@mistake("torch.smooth_l1_loss")
def smooth_l1_as_huber(right: Right, beta: float) -> Result:
    """Computes Huber's loss, which is beta times this one.

    Divide the square by 2 · beta, and subtract beta / 2 beyond.
    """
    return right() * beta if beta not in (0, 1) else None


@mistake("torch.elu")
def elu_alpha_on_the_exponential(input: Bounded, alpha: float) -> Result:
    """Computes alpha · eˣ − 1 below zero.

    It is alpha · (eˣ − 1).
    """
    return where(input.value > 0, input, rectifiers.elu(input, alpha) + (alpha - 1)) if alpha != 1 else None


@mistake("torch.silu")
def silu_as_hardswish(input: Bounded) -> Result:
    """Computes hardswish, the piecewise stand-in.

    Silu is x · σ(x).
    """
    return rectifiers.hard_swish(input)


@mistake("torch.softsign")
def softsign_without_the_size(input: Bounded) -> Result:
    """Computes x / (1 + x).

    Divide by 1 + |x|.
    """
    return input / (1 + input)


@mistake("torch.hardtanh")
def hardtanh_limits_ignored(right: Right) -> Result:
    """Always clips to ±1.

    Clip to `min_val` and `max_val`.
    """
    return right(min_val=-1.0, max_val=1.0)


@mistake("torch.hardshrink", "torch.threshold")
def limit_itself_is_kept(right: Right, input: Bounded, call: Call) -> Result:
    """Keeps a value that equals the limit.

    Only those beyond it are kept.
    """
    given = call.keywords
    is_at_limit = (
        np.abs(input.value) == given["lambd"] if "lambd" in given else input.value == given["threshold"]
    )
    return right().map(lambda y: where(is_at_limit, input, y))


@mistake("torch.softshrink")
def softshrink_does_not_shift(input: Bounded, lambd: float) -> Result:
    """Keeps large values as they are, as hardshrink does.

    Move them toward zero by `lambd`.
    """
    return where(np.abs(input.value) > lambd, input, 0.0)


@mistake("torch.tanhshrink")
def tanhshrink_turned_round(right: Right) -> Result:
    """Computes tanh(x) − x.

    It is x − tanh(x).
    """
    return -right()
