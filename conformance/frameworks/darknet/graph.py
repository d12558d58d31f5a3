"""A network as a sequence of calls, one to a layer."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from conformance.arrays import Array
from conformance.bounds import FLOAT32, Bounded, Expected, OneOf, Profile
from conformance.frameworks.darknet import NETWORK_INPUT, Layer, Network
from conformance.errors import InputError
from conformance.spec import OPS, Call
from conformance.frameworks.darknet.arithmetic.sublayers import MAX_STEPS

Weights = Sequence[Mapping[str, Array]]
Value = TypeVar("Value")

MAX_PARAMETERS = 1 << 28
MAX_LAYER_VALUES = 1 << 26
MAX_WINDOW_VALUES = 1 << 29
MAX_NETWORK_VALUES = 1 << 30

HEADS = ("yolo", "Gaussian_yolo", "region", "detection")
SHOW_THEIR_STATE = ("gru", "lstm")


def place_of(layer: Layer) -> str:
    return f"layer {layer.index} ([{layer.type}], line {layer.line})"


def check_runnable(network: Network, batch: int) -> None:
    """Refuse a network that has no meaning, or that would not fit in memory."""
    file = f"{network.path}: " if network.path else ""
    if network.time_steps > MAX_STEPS:
        raise InputError(f"{file}time_steps={network.time_steps} is past the limit of {MAX_STEPS:,}")
    _check_limit(f"{file}the input", batch * network.inputs, MAX_LAYER_VALUES)
    for layer in network.layers:
        if refusal := _refusal(network, layer):
            raise InputError(f"{file}cannot compute {place_of(layer)}: {refusal}")
        _check_limit(f"{file}{place_of(layer)}", batch * layer.outputs, MAX_LAYER_VALUES)
        _check_limit(f"{file}the windows of {place_of(layer)}", batch * _windows(layer), MAX_WINDOW_VALUES)
    parameters = sum(tensor.size for layer in network.layers for tensor in layer.parameters)
    _check_limit(f"{file}the weights", parameters, MAX_PARAMETERS)
    outputs = batch * sum(layer.outputs for layer in network.layers)
    _check_limit(f"{file}all layers' outputs", outputs, MAX_NETWORK_VALUES)


def sources_of(network: Network, layer: Layer) -> tuple[int, ...]:
    """A cost layer also reads the truth: the output of the last layer with `truth=1`, if there is one."""
    if layer.type != "cost":
        return layer.sources
    truths = [earlier.index for earlier in network.layers[: layer.index] if earlier.truth]
    return (*layer.sources, *truths[-1:])


def heads_of(network: Network) -> list[int]:
    return [layer.index for layer in network.layers if layer.type in HEADS]


def outputs_of(network: Network) -> list[int]:
    """The heads, or else the last layer; like darknet, this passes over a cost layer."""
    computing = [layer.index for layer in network.layers if layer.type != "cost"]
    return heads_of(network) or computing[-1:] or [len(network.layers) - 1]


def feeding(network: Network, readers: Iterable[int], given: Collection[int] = ()) -> set[int]:
    """The layers that these read, directly or through others, short of those that are `given`."""
    found: set[int] = set()
    waiting = list(readers)
    while waiting:
        for source in sources_of(network, network.layers[waiting.pop()]):
            if source != NETWORK_INPUT and source not in given and source not in found:
                found.add(source)
                waiting.append(source)
    return found


def walk(
    network: Network, x: Value, step: Callable[[Layer, list[Value]], Value]
) -> Iterator[tuple[Layer, Value]]:
    """Apply `step` to each layer and its sources' values, keeping a value only while it is still needed."""
    sources = [sources_of(network, layer) for layer in network.layers]
    last_reader = {source: index for index, read in enumerate(sources) for source in read}
    values = {NETWORK_INPUT: x}
    for layer, read in zip(network.layers, sources, strict=True):
        values[layer.index] = step(layer, [values[source] for source in read])
        yield layer, values[layer.index]
        for index in {*read, layer.index}:
            if last_reader.get(index, index) <= layer.index:
                del values[index]


def call_for(network: Network, layer: Layer, inputs: Sequence[Any], parameters: Mapping[str, Array]) -> Call:
    if layer.type == "cost":
        x, *truths = (tensor.reshape(tensor.shape[0], -1, 1, 1) for tensor in inputs)
        truth = {"truth": truths[0]} if truths else {}
        return Call("cost", (x,), {**truth, **layer.options}, network.dialect)
    tensors = {name.replace(".", "_"): tensor for name, tensor in parameters.items()}
    positional = [tensors.pop(name) for name in OPS[layer.type].inputs if name in tensors]
    return Call(layer.type, (*inputs, *positional), {**tensors, **layer.options}, network.dialect)


def expect_layer(
    network: Network,
    layer: Layer,
    inputs: Sequence[Array | Bounded],
    parameters: Mapping[str, Array],
    profile: Profile,
    own: Array | None = None,
) -> Expected:
    """`own` is the run's output of this layer, which shows a gru's or an lstm's state at each step."""
    shape = (inputs[0].shape[0], *layer.result_shape)
    call = call_for(network, layer, inputs, parameters)
    if own is not None:
        return call.expect(profile, {"output": own})["output"]
    expected = next(iter(call.expect(profile).values()))
    return expected if expected.value.shape == shape else expected.moved(lambda array: array.reshape(shape))


def carried(expected: Expected, profile: Profile) -> Bounded:
    """An output that was not seen, as the next layer's input: anywhere within its bound."""
    unit = Bounded.of(0.0, profile)
    with np.errstate(all="ignore"):
        sides = ((expected.value, expected.bound), *expected.alternatives)
        return OneOf(tuple(unit.like(value, bound) for value, bound in sides)).hull()


def reference_outputs(network: Network, weights: Weights, x: Array) -> Iterator[tuple[Layer, Array]]:
    """The reference as one float32 run: each layer from the rounded outputs of those before it."""

    def step(layer: Layer, inputs: list[Array]) -> Array:
        return expect_layer(network, layer, inputs, weights[layer.index], FLOAT32).rounded()

    return walk(network, x, step)


def _refusal(network: Network, layer: Layer) -> str | None:
    if layer.refusal:
        return layer.refusal
    if layer.type not in OPS:
        return f"there is no reference for [{layer.type}]"
    truth = sources_of(network, layer)[len(layer.sources) :]
    if truth and (size := network.layers[truth[0]].result.size) != layer.outputs:
        return f"it compares {layer.outputs} values with the {size} of layer {truth[0]}, which has truth=1"
    return None


def _windows(layer: Layer) -> int:
    """How many values the reference lays side by side for a sliding window."""
    kernels = [shape[-1] for name, shape in layer.parameters if name.endswith("weights") and len(shape) > 3]
    size = max(kernels, default=layer.options.get("size", 1) if layer.type.endswith("pool") else 0)
    assert isinstance(size, int)
    return layer.input_shapes[0][0] * size**2 * math.prod(layer.shape[1:])


def _check_limit(what: str, values: int, limit: int) -> None:
    if values > limit:
        raise InputError(f"{what} would take {values:,} values; the limit is {limit:,}")
