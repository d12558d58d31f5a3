"""Darknet's activation functions and their slopes. Channels are on axis 1."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from conformance.bounds import Bounded, OneOf, exp
from conformance.bounds.blocks import by_channel_blocks
from conformance.bounds.pieces import difference, jump, kink, largest, where
from conformance.errors import InputError
from conformance.primitives.rectifiers import clip, elu, leaky
from conformance.primitives.sigmoids import gelu_tanh, mish, sigmoid, swish, tanh

ActivationName = Literal[
    "linear",
    "relu",
    "leaky",
    "relie",
    "ramp",
    "logistic",
    "loggy",
    "tanh",
    "elu",
    "selu",
    "hardtan",
    "lhtan",
    "plse",
    "stair",
    # The fork's own.
    "revleaky",
    "relu6",
    "swish",
    "mish",
    "hard_mish",
    "gelu",
    "normalize_channels",
    "normalize_channels_softmax",
    "normalize_channels_softmax_maxval",
]

_SELU_SCALE, _SELU_ALPHA = 1.0507, 1.6732
_GELU_LINEAR, _GELU_CUBIC = 0.797885, 0.035677
_CHANNEL_EPSILON = 1e-4


@dataclass(frozen=True)
class Activation:
    apply: Callable[[Bounded], Bounded]
    # From the input and the output. The fork's own functions have none, since it is for inference.
    slope: Callable[[Bounded, Bounded], Bounded | OneOf] | None = None


def _clip(x: Bounded, low: float, high: float = np.inf) -> Bounded:
    """Which way a comparison sends NaN depends on how it is phrased, and under -Ofast on the compiler."""
    return clip(x, low, high).unspecified(np.isnan(x.value))


def _relu(x: Bounded) -> Bounded:
    return _clip(x, 0)


def _rectifier(leak: float) -> Activation:
    return Activation(lambda x: leaky(x, leak), lambda x, y: jump(x, 0, 1.0, leak))


def _exponential(scale: float, alpha: float) -> Activation:
    return Activation(
        lambda x: elu(x, alpha, scale),
        # Darknet tests the output, which rounds to zero just below x = 0.
        lambda x, y: jump(-y, 0, y + y.lift(scale) * alpha, scale),
    )


def _three_pieces(x: Bounded, low: float, high: float, *pieces: Bounded | float) -> Bounded:
    below, between, above = pieces
    return kink(x, high, above, kink(-x, -low, below, between))


def _strictly_between(x: Bounded, low: float, high: float, inside: float, outside: float) -> OneOf:
    return jump(x, low, inside, outside).map(lambda slope: jump(-x, -high, slope, outside))


def _upper_tail(x: Bounded, corner: float, slope: float) -> Bounded:
    """The line through (corner, 1). Multiplied out, it has one more rounded constant."""
    return ((x - corner) * slope + 1).widened(np.isfinite(x.value) * x.profile.storage.unit)


def _plse(x: Bounded) -> Bounded:
    # Exact at ±4, where the slope is decided by the output being 0 or 1.
    middle = difference(x * 0.125, x.lift(-0.5))
    return _three_pieces(x, -4, 4, (x + 4) * 0.01, middle, _upper_tail(x, 4, 0.01))


def _plse_slope(x: Bounded, y: Bounded) -> OneOf:
    return jump(y, 1, 0.01, 0.125).map(lambda slope: jump(-y, 0, 0.01, slope))


def _stair(x: Bounded) -> Bounded:
    """Level from each even number to the next odd one, then rising by 1: it is continuous."""
    step = np.floor(x.value / 2)
    phase = x.value - 2 * step
    value = step + np.maximum(phase - 1, 0)
    is_level = (phase >= x.radius) & (phase + x.radius <= 1)
    # x − ⌊x⌋ + ⌊x / 2⌋, added in any order.
    rounding = x.profile.storage.unit * (1 + 2 * (np.abs(x.value) + x.radius))
    fits_an_int = np.abs(x.value) + x.radius < 2**31  # darknet converts ⌊x⌋ to one
    return x.like(value, np.where(is_level, 0.0, x.radius + rounding)).unspecified(~fits_an_int)


def _stair_slope(x: Bounded, y: Bounded) -> OneOf:
    """0 where the output is a whole number, which it may also become by rounding."""
    return jump(y.like(np.abs(y.value - np.rint(y.value)), y.radius), 0, 1.0, 0.0)


def _tanh_slope(x: Bounded, y: Bounded) -> Bounded:
    """As (1 − y)(1 + y) it has two more roundings."""
    slope = 1 - y * y
    return slope.widened(y.profile.storage.growth(2) * np.abs(slope.value))


def _hard_mish(x: Bounded) -> Bounded:
    settled = x.settled()
    return _three_pieces(x, -2, 0, 0.0, settled * (settled / 2 + 1), x)


def _share_of_channels(weight: Bounded) -> Bounded:
    weight = weight.settled()
    return weight / (weight.sum(1, keepdims=True) + _CHANNEL_EPSILON)


def _normalize_channels(x: Bounded) -> Bounded:
    return where(x.value <= -x.radius, x.lift(0.0), _share_of_channels(_relu(x)))


ACTIVATIONS: dict[ActivationName, Activation] = {
    "linear": Activation(lambda x: x, lambda x, y: x.lift(1.0)),
    "relu": Activation(_relu, lambda x, y: jump(x, 0, 1.0, 0.0)),
    "leaky": _rectifier(0.1),
    "relie": _rectifier(0.01),
    "ramp": Activation(lambda x: kink(x, 0, x * 1.1, x * 0.1), lambda x, y: jump(x, 0, 1.1, 0.1)),
    "logistic": Activation(sigmoid, lambda x, y: (1 - y) * y),
    "loggy": Activation(lambda x: tanh(x / 2), lambda x, y: (1 - y) * (1 + y) / 2),
    "tanh": Activation(tanh, _tanh_slope),
    "elu": _exponential(1, 1),
    "selu": _exponential(_SELU_SCALE, _SELU_ALPHA),
    "hardtan": Activation(lambda x: _clip(x, -1, 1), lambda x, y: _strictly_between(x, -1, 1, 1.0, 0.0)),
    "lhtan": Activation(
        lambda x: _three_pieces(x, 0, 1, x * 0.001, x, _upper_tail(x, 1, 0.001)),
        lambda x, y: _strictly_between(x, 0, 1, 1.0, 0.001),
    ),
    "plse": Activation(_plse, _plse_slope),
    "stair": Activation(_stair, _stair_slope),
    "revleaky": Activation(lambda x: leaky(x, 0.1)),
    "relu6": Activation(lambda x: _clip(x, 0, 6)),
    "swish": Activation(swish),
    "mish": Activation(mish),
    "hard_mish": Activation(_hard_mish),
    "gelu": Activation(lambda x: gelu_tanh(x, _GELU_LINEAR, _GELU_CUBIC)),
    "normalize_channels": Activation(_normalize_channels),
    "normalize_channels_softmax": Activation(lambda x: _share_of_channels(exp(x))),
    "normalize_channels_softmax_maxval": Activation(
        lambda x: _share_of_channels(exp(difference(x, largest(x, 1, keepdims=True))))
    ),
}


def _function(name: ActivationName | Activation) -> Activation:
    """The catalogue of mistakes hands in functions that darknet has no name for."""
    return name if isinstance(name, Activation) else ACTIVATIONS[name]


def activate(x: Bounded, name: ActivationName | Activation) -> Bounded:
    if x.profile.probe and name != "linear":
        x = x.like(x.profile.probe.stored(x.value))
    # After an exact sum all the error is the activation's own, and must not be graded as a long sum's.
    is_exact_sum = x.terms > 1 and name != "linear" and x.is_exact
    return _function(name).apply(x.settled() if is_exact_sum else x)


def activate_in_blocks(
    x: Callable[[slice], Bounded], shape: tuple[int, ...], name: ActivationName | Activation
) -> Bounded:
    """`x` gives the input, of `shape`, for a slice of the channels."""
    if str(name).startswith("normalize_channels"):
        return activate(x(slice(None)), name)
    return by_channel_blocks(lambda channels: activate(x(channels), name), shape)


def slopes(x: Bounded, name: ActivationName | Activation) -> OneOf:
    """The activation's slope at `x`: either side's, where rounding decides."""
    rule = _function(name).slope
    if rule is None:
        raise InputError(f"{name} has no backward pass here: the alexeyab dialect is for inference")
    slope = rule(x, activate(x, name))
    return slope if isinstance(slope, OneOf) else OneOf((slope,))


def back_through(delta: Bounded, x: Bounded, name: ActivationName) -> Bounded:
    """The delta before the activation, whose input was `x`."""
    return delta if name == "linear" else delta * slopes(x, name).hull()
