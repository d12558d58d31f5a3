"""A darknet network as a `Graph`, with a node for each layer."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from conformance.arrays import Array
from conformance.errors import InputError
from conformance.frameworks.darknet import NETWORK_INPUT, Layer, Network
from conformance.frameworks.darknet.arithmetic.sublayers import MAX_STEPS
from conformance.graph import Graph, Node
from conformance.spec import OPS

Weights = Sequence[Mapping[str, Array]]

MAX_PARAMETERS = 1 << 28
MAX_LAYER_VALUES = 1 << 26
MAX_WINDOW_VALUES = 1 << 29
MAX_NETWORK_VALUES = 1 << 30

HEADS = ("yolo", "Gaussian_yolo", "region", "detection")
INPUT = "input"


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


@dataclass(frozen=True)
class Source:
    network: Network
    weights_file: Callable[[], bytes] | None


def to_graph(
    network: Network, weights: Weights, x: Array, weights_file: Callable[[], bytes] | None = None
) -> Graph:
    """A layer's output is named by its index. The outputs are the heads, or else the last layer."""
    layers = network.layers
    constants = {
        f"{index}.{name}": one for index, tensors in enumerate(weights) for name, one in tensors.items()
    }
    # Like darknet, this passes over a cost layer.
    last = [layer for layer in layers if layer.type != "cost"][-1:] or layers[-1:]
    outputs = [str(layer.index) for layer in heads_of(network) or last]
    shapes = {str(layer.index): (len(x), *layer.result_shape) for layer in layers}
    nodes = [_node(network, layer, len(x)) for layer in layers]
    return Graph(
        nodes, {INPUT: x}, outputs, constants, shapes, unit="layer", source=Source(network, weights_file)
    )


def with_input(graph: Graph, x: Array) -> Graph:
    network = graph.source.network
    return replace(to_graph(network, [], x), constants=graph.constants, source=graph.source)


def layer_sizes(network: Network, batch: int) -> set[int]:
    return {batch * layer.result.size for layer in network.layers}


def heads_of(network: Network) -> list[Layer]:
    return [layer for layer in network.layers if layer.type in HEADS]


def _node(network: Network, layer: Layer, batch: int) -> Node:
    name, views = str(layer.index), {}
    inputs = [INPUT if source == NETWORK_INPUT else str(source) for source in sources_of(network, layer)]
    optional = {tensor.replace(".", "_"): f"{name}.{tensor}" for tensor, _ in layer.parameters}
    if layer.type == "cost":
        views = dict.fromkeys(inputs, (batch, -1, 1, 1))
        optional = {"truth": inputs.pop()} if inputs[1:] else {}
    inputs += [optional.pop(tensor) for tensor in OPS[layer.type].inputs if tensor in optional]
    where, kind = f"line {layer.line}", f"[{layer.type}]"
    return Node(
        name, layer.type, tuple(inputs), (name,), layer.options, where, kind, optional, views, network.dialect
    )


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
