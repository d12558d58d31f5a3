"""Darknet's activation functions and their slopes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from conformance.bounds import Bounded
from conformance.bounds.functions import TANH_ULPS, exp_ulps, monotone
from conformance.bounds.pieces import jump, kink

ActivationName = Literal["linear", "relu", "leaky", "logistic"]


@dataclass(frozen=True)
class Activation:
    apply: Callable[[Bounded], Bounded]
    slope: Callable[[Bounded, Bounded], Bounded | float]  # from the input and the output


def sigmoid(x: Bounded) -> Bounded:
    # In 1 / (1 + exp(−x)) the error of exp counts by 1 − σ; the sum and the quotient add 3 ulp.
    result = monotone(
        lambda value: 1 / (1 + np.exp(-value)), x, exp_ulps(x) / (1 + np.exp(np.fmin(x.value, 700))) + 3
    )
    # Written as (1 + tanh(x/2)) / 2, its error is absolute instead.
    return result.widened(np.isfinite(x.value) * (TANH_ULPS + 1) / 2 * x.profile.storage.unit)


def _rectifier(leak: float) -> Activation:
    return Activation(
        lambda x: kink(x, 0, x, x * leak if leak else 0.0), lambda x, y: jump(x, 0, 1.0, leak).hull()
    )


ACTIVATIONS: dict[ActivationName, Activation] = {
    "linear": Activation(lambda x: x, lambda x, y: 1.0),
    "relu": _rectifier(0.0),
    "leaky": _rectifier(0.1),
    "logistic": Activation(sigmoid, lambda x, y: (1 - y) * y),
}


def activate(x: Bounded, name: ActivationName) -> Bounded:
    return ACTIVATIONS[name].apply(x)


def back_through(delta: Bounded, x: Bounded, name: ActivationName) -> Bounded:
    """The delta before the activation, whose input was `x`."""
    return delta * ACTIVATIONS[name].slope(x, activate(x, name))
