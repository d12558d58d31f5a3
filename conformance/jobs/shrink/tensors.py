"""Reading and replacing a call's numbers. Those of a network are its input and its weights file's body."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from conformance.arrays import Array
from conformance.frameworks.darknet import Network, parse_network
from conformance.frameworks.darknet.ops.network import NETWORK
from conformance.spec import Call


def with_tensors(call: Call, changed: Mapping[str, Array]) -> Call:
    tensors = call.tensors | {name: np.array(tensor, order="C") for name, tensor in changed.items()}
    inputs = tuple(tensors.values())[: len(call.inputs)]
    optional = {name: tensors[name] for name in list(tensors)[len(inputs) :]}
    return replace(call, inputs=inputs, given={**call.given, **optional})


def network_of(call: Call) -> Network:
    return parse_network(call.inputs[1].tobytes().decode(), call.dialect)


def split_weights(weights: bytes, network: Network) -> tuple[bytes, Array]:
    """The header, and the values that follow it."""
    count = sum(tensor.size for layer in network.layers for tensor in layer.tensors)
    start = len(weights) - 4 * count
    return weights[:start], np.frombuffer(weights[start:], "<f4")


def numbers(call: Call) -> dict[str, Array]:
    if call.name == NETWORK:
        return {"x": call.inputs[0], "weights": split_weights(call.inputs[2].tobytes(), network_of(call))[1]}
    return {name: tensor for name, tensor in call.tensors.items() if tensor.dtype.kind not in "biu"}


def with_numbers(call: Call, name: str, values: Array) -> Call:
    if call.name == NETWORK and name == "weights":
        header = call.inputs[2][: call.inputs[2].size - values.nbytes]
        values = np.concatenate([header, values.view(np.uint8)])
    return with_tensors(call, {name: values})


def fitted(tensor: Array, shape: tuple[int, ...], *, from_end: bool = False) -> Array:
    """A corner of the tensor where it is large enough, or else its values repeated."""
    if tensor.ndim != len(shape) or any(np.less(tensor.shape, shape)):
        return np.resize(tensor, shape)
    starts = np.subtract(tensor.shape, shape) * from_end
    return tensor[tuple(slice(start, start + size) for start, size in zip(starts, shape, strict=True))]
