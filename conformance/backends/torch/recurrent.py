"""Written step by step: torch's own cells lack the batch norm, and its GRU resets after the product."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from conformance.backends.torch.bias_norm_activation import finish
from conformance.backends.torch.connected import connected
from conformance.backends.torch.convolution import binarized, convolve


def rnn(
    x: Tensor,
    *,
    time_steps: int,
    activation: str,
    shortcut: bool,
    logistic: int,
    dialect: str,
    **tensors: Any,
) -> Tensor:
    def sublayer(name: str, source: Tensor) -> Tensor:
        own = {1: "logistic", 2: "loggy"}.get(logistic, activation) if name == "self" else activation
        return connected(source, activation=own, dialect=dialect, **_tensors_of(name, tensors))

    y = _recur(sublayer, x, time_steps, shortcut and dialect != "pjreddie-gpu")
    return y if dialect == "alexeyab" else y.flatten(1)


def crnn(
    x: Tensor,
    *,
    time_steps: int,
    activation: str,
    shortcut: bool,
    stride: int,
    padding: int,
    dilation: int,
    groups: int,
    xnor: bool,
    dialect: str,
    **tensors: Any,
) -> Tensor:
    def sublayer(name: str, source: Tensor) -> Tensor:
        own = _tensors_of(name, tensors)
        weights = own.pop("weights")
        source, weights = binarized(source, weights, dialect) if xnor else (source, weights)
        sums = convolve(source, weights, (stride, stride), padding, groups, dialect, dilation)
        return finish(sums, activation=activation, dialect=dialect, **own)

    if dialect != "alexeyab":
        x = x.reshape(x.transpose(2, 3).shape)
    return _recur(sublayer, x, time_steps, shortcut)


def gru(x: Tensor, *, time_steps: int, tanh: bool, dialect: str, **tensors: Any) -> Tensor:
    gate = _gates(tensors, dialect)
    states = [x.new_zeros(len(x) // time_steps, len(tensors["uz_biases"]))]
    for step in x.chunk(time_steps):
        state = states[-1]
        candidate = gate("h", step, gate("r", step, state).sigmoid() * state)
        candidate = candidate.tanh() if tanh else candidate.sigmoid()
        states.append(torch.lerp(candidate, state, gate("z", step, state).sigmoid()))
    return torch.cat(states[1:])


def lstm(x: Tensor, *, time_steps: int, dialect: str, **tensors: Any) -> Tensor:
    gate = _gates(tensors, dialect)
    cell = x.new_zeros(len(x) // time_steps, len(tensors["ui_biases"]))
    states = [cell]
    for step in x.chunk(time_steps):
        admit, keep, emit, candidate = (gate(name, step, states[-1]) for name in "ifog")
        cell = torch.addcmul(keep.sigmoid() * cell, admit.sigmoid(), candidate.tanh())
        states.append(emit.sigmoid() * cell.tanh())
    y = torch.cat(states[1:])
    return y[..., None, None] if dialect == "alexeyab" else y


def _recur(sublayer: Callable[[str, Tensor], Tensor], x: Tensor, time_steps: int, shortcut: bool) -> Tensor:
    inputs = sublayer("input", x).chunk(time_steps)
    states = [torch.zeros_like(inputs[0])]
    for step in inputs:
        fresh = step + sublayer("self", states[-1])
        states.append(fresh + states[-1] if shortcut else fresh)
    return sublayer("output", torch.cat(states[1:]))


def _gates(tensors: Mapping[str, Any], dialect: str) -> Callable[[str, Tensor, Tensor], Tensor]:
    def linear(name: str, source: Tensor) -> Tensor:
        return connected(source, activation="linear", dialect=dialect, **_tensors_of(name, tensors)).flatten(
            1
        )

    return lambda name, x, state: linear(f"u{name}", x) + linear(f"w{name}", state)


def _tensors_of(sublayer: str, tensors: Mapping[str, Any]) -> dict[str, Any]:
    prefix = f"{sublayer}_"
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
