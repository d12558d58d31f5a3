"""The recurrent layers. Regrouped, a gate is one product with the input and the state side by side."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from conformance.arrays import Array
from conformance.jobs.strength.alternatives import activations
from conformance.jobs.strength.alternatives.activations import logistic as sigmoid
from conformance.jobs.strength.alternatives.style import Style
from conformance.jobs.strength.alternatives.weighted import connected, convolutional


def rnn(style: Style, x: Array, *, activation: str, logistic: int, dialect: str, **options: Any) -> Array:
    def sublayer(name: str, source: Array) -> Array:
        own = {1: "logistic", 2: "loggy"}.get(logistic, activation) if name == "self" else activation
        return connected(style, source, activation=own, dialect=dialect, **_own(name, options))

    y = _unroll(style, sublayer, x, options["time_steps"], options["shortcut"] and dialect != "pjreddie-gpu")
    return y if dialect == "alexeyab" else y[..., 0, 0]


def crnn(style: Style, x: Array, *, stride: int, **options: Any) -> Array:
    def sublayer(name: str, source: Array) -> Array:
        return convolutional(
            style, source, stride_x=stride, stride_y=stride, in_crnn=True, **options, **_own(name, options)
        )

    if options["dialect"] != "alexeyab":
        x = x.reshape(x.mT.shape)
    return _unroll(style, sublayer, x, options["time_steps"], options["shortcut"])


def gru(style: Style, x: Array, *, time_steps: int, tanh: bool, **options: Any) -> Array:
    states = [np.zeros((len(x) // time_steps, len(options["uz_biases"])), np.float32)]
    for step in np.split(x, time_steps):
        keep, reset = (sigmoid(style, _gate(style, name, step, states[-1], options)) for name in "zr")
        candidate = _gate(style, "h", step, reset * states[-1], options)
        states.append(style.lerp((activations.tanh if tanh else sigmoid)(style, candidate), states[-1], keep))
    return np.concatenate(states[1:])


def lstm(style: Style, x: Array, *, time_steps: int, **options: Any) -> Array:
    cell = np.zeros((len(x) // time_steps, len(options["ui_biases"])), np.float32)
    states = [cell]
    for step in np.split(x, time_steps):
        admit, keep, emit = (sigmoid(style, _gate(style, name, step, states[-1], options)) for name in "ifo")
        candidate = activations.tanh(style, _gate(style, "g", step, states[-1], options))
        cell = style.multiply_add(keep, cell, admit * candidate)
        states.append(emit * activations.tanh(style, cell))
    y = np.concatenate(states[1:])
    return y[..., None, None] if options["dialect"] == "alexeyab" else y


def _unroll(
    style: Style, sublayer: Callable[[str, Array], Array], x: Array, time_steps: int, shortcut: bool
) -> Array:
    steps = np.split(sublayer("input", x), time_steps)
    states = [np.zeros_like(steps[0])]
    for step in steps:
        addends = np.stack([step, sublayer("self", states[-1])])
        states.append(style.sum(addends, 0, states[-1] if shortcut else None))
    return sublayer("output", np.concatenate(states[1:]))


def _gate(style: Style, name: str, x: Array, state: Array, options: Mapping[str, Any]) -> Array:
    outer, inner = _own(f"u{name}", options), _own(f"w{name}", options)
    if style.regrouped and outer["scales"] is None:
        weights = np.hstack([outer["weights"], inner["weights"]])
        return style.matmul(
            np.hstack([x.reshape(len(x), -1), state]), weights.T, outer["biases"] + inner["biases"]
        )
    linear = {"activation": "linear", "dialect": options["dialect"]}
    return (connected(style, x, **outer, **linear) + connected(style, state, **inner, **linear))[..., 0, 0]


def _own(sublayer: str, options: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: options[f"{sublayer}_{name}"]
        for name in ("weights", "biases", "scales", "rolling_mean", "rolling_variance")
    }
