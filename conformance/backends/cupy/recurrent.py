"""The recurrent layers. Sequences are held as [time_steps, batch, ...]."""

from collections.abc import Callable, Mapping
from typing import Any

from conformance.backends.cupy.activations import activate
from conformance.backends.cupy.bias_norm_activation import add, finish
from conformance.backends.cupy.connected import connected
from conformance.backends.cupy.convolution import Convolution, binarized
from conformance.backends.cupy.runtime import DeviceArray, empty, launch, zeros


def rnn(
    x: DeviceArray,
    *,
    time_steps: int,
    activation: str,
    shortcut: bool,
    logistic: int,
    dialect: str,
    **tensors: Any,
) -> DeviceArray:
    def sublayer(name: str, source: DeviceArray) -> DeviceArray:
        own = {1: "logistic", 2: "loggy"}.get(logistic, activation) if name == "self" else activation
        return connected(source, activation=own, dialect=dialect, **_parts(name, tensors))

    y = _recur(sublayer, x, time_steps, shortcut and dialect != "pjreddie-gpu")
    return y if dialect == "alexeyab" else y.reshape(x.shape[0], -1)


def crnn(x: DeviceArray, *, activation: str, dialect: str, **options: Any) -> DeviceArray:
    strides = (options["stride"], options["stride"])

    def sublayer(name: str, source: DeviceArray) -> DeviceArray:
        parts = _parts(name, options)
        weights = parts.pop("weights")
        source, weights = binarized(source, weights, dialect) if options["xnor"] else (source, weights)
        convolution = Convolution.of(
            source, weights, strides, options["padding"], options["groups"], dialect, options["dilation"]
        )
        return finish(convolution.output(), activation=activation, dialect=dialect, **parts)

    if dialect != "alexeyab":
        x = x.reshape(*x.shape[:2], x.shape[3], x.shape[2])
    return _recur(sublayer, x, options["time_steps"], options["shortcut"])


def gru(x: DeviceArray, *, time_steps: int, tanh: bool, dialect: str, **tensors: Any) -> DeviceArray:
    y = empty((time_steps, x.shape[0] // time_steps, tensors["uz_biases"].size))
    steps, state, kept = x.reshape(*y.shape[:2], -1), zeros(y.shape[1:]), empty(y.shape[1:])
    for step in range(time_steps):
        keep, reset = (_gate(name, steps[step], state, "logistic", tensors, dialect) for name in "zr")
        launch("recurrent.gru_reset", state.size, reset, state, kept)
        candidate = _gate("h", steps[step], kept, "tanh" if tanh else "logistic", tensors, dialect)
        launch("recurrent.gru_step", state.size, keep, candidate, state, y[step])
        state = y[step]
    return y.reshape(x.shape[0], -1)


def lstm(x: DeviceArray, *, time_steps: int, dialect: str, **tensors: Any) -> DeviceArray:
    y = empty((time_steps, x.shape[0] // time_steps, tensors["ui_biases"].size))
    steps, state, cell = x.reshape(*y.shape[:2], -1), zeros(y.shape[1:]), zeros(y.shape[1:])
    for step in range(time_steps):
        gates = [_gate(name, steps[step], state, "logistic", tensors, dialect) for name in "ifo"]
        candidate = _gate("g", steps[step], state, "tanh", tensors, dialect)
        state = y[step]
        launch("recurrent.lstm_step", state.size, *gates, candidate, cell, state)
    return y.reshape(x.shape[0], -1, 1, 1) if dialect == "alexeyab" else y.reshape(x.shape[0], -1)


def _recur(
    sublayer: Callable[[str, DeviceArray], DeviceArray], x: DeviceArray, time_steps: int, shortcut: bool
) -> DeviceArray:
    flat = sublayer("input", x)
    inputs = flat.reshape(time_steps, -1, *flat.shape[1:])
    states, state = empty(inputs.shape), zeros(inputs.shape[1:])
    for step in range(time_steps):
        old_state = state if shortcut else None
        launch(
            "recurrent.simple_step",
            state.size,
            inputs[step],
            sublayer("self", state),
            old_state,
            states[step],
        )
        state = states[step]
    return sublayer("output", states.reshape(*flat.shape))


def _gate(
    name: str, x: DeviceArray, state: DeviceArray, activation: str, tensors: Mapping[str, Any], dialect: str
) -> DeviceArray:
    from_input, from_state = (
        connected(source, activation="linear", dialect=dialect, **_parts(side + name, tensors))
        for side, source in (("u", x), ("w", state))
    )
    return activate(add(from_input, from_state), activation)


def _parts(sublayer: str, tensors: Mapping[str, Any]) -> dict[str, Any]:
    parts = ("weights", "biases", "scales", "rolling_mean", "rolling_variance")
    return {part: tensors[f"{sublayer}_{part}"] for part in parts}
