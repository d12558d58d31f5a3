"""Seeded weights that keep every layer's output of order 1, however deep the network.

Each layer's weights are scaled to the size of its input, which is measured by running the reference.
"""

import contextlib
import math
from collections import deque
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from conformance.arrays import Array
from conformance.errors import InputError
from conformance.frameworks.darknet import Layer, Network, parse_network
from conformance.frameworks.darknet.graph import check_runnable, to_graph
from conformance.graph import Node
from conformance.spec.draw import MAX_ELEMENTS, Draw

# A small input shows the sizes as well as a large one. This one survives five halvings.
_MEASURING_SIDE = 128
# A branch that is added to the trunk, again and again in a residual network, is kept smaller.
_BRANCH_SIZE = 0.4
_OFFSET_SIZE = 0.2
# One variance in four is small enough, from 2⁻¹⁷ on, to tell one darknet's epsilon from the other's.
_VARIANCE_EXPONENTS = (-17, -14, -11, -8, -4, -3, -2, -2, -1, -1, -1, 0, 0, 0, 1, 1)
_INT16_RMS = 2**15 / math.sqrt(3)


def seeded_input(network: Network, batch: int, key: str) -> Array:
    """Of either sign, so that a first layer without weights meets all its branches."""
    return _noise(Draw(f"{key} input"), (batch, *network.input_shape))


def seeded_weights(network: Network, key: str) -> list[dict[str, Array]]:
    """The same on every machine, and in every dialect that gives the layers the same tensors."""
    stand_in = _stand_in(network)
    weights: list[dict[str, Array]] = []

    constants = {
        f"{layer.index}.{name}": np.empty(0) for layer in network.layers for name, _ in layer.parameters
    }
    x = seeded_input(stand_in, network.time_steps, key)
    graph = replace(to_graph(stand_in, [], x), constants=constants)

    def step(node: Node, values: dict[str, Array]) -> dict[str, Array]:
        layer = stand_in.layers[int(node.name)]
        if layer.share_index is not None:
            weights.append({name: weights[layer.share_index][name] for name, _ in layer.parameters})
        else:
            following = network.layers[layer.index + 1 : layer.index + 2]
            size = _BRANCH_SIZE if following and following[0].type == "shortcut" else 1.0
            weights.append(
                _parameters(Draw(f"{key} {layer.index}"), layer, size, _rough_size(values[node.inputs[0]]))
            )
        constants.update({f"{node.name}.{name}": one for name, one in weights[-1].items()})
        return graph.reference_step(node, values)

    deque(graph.walk(graph.inputs, step), maxlen=0)
    return weights


def _stand_in(network: Network) -> Network:
    """The network in which sizes are measured: if possible a small one, in the cfg's own dialect."""
    _, height, width = network.shape
    sizes = [(min(width, _MEASURING_SIDE), min(height, _MEASURING_SIDE)), (width, height)]
    for size in dict.fromkeys(sizes):
        for dialect in (None, network.dialect):
            with contextlib.suppress(InputError):
                other = parse_network(network.text, dialect, path=network.path, size=size if width else None)
                check_runnable(other, network.time_steps)
                if _tensors(other) == _tensors(network):
                    return other
    return network


def _tensors(network: Network) -> list[object]:
    return [(layer.parameters, layer.tensors) for layer in network.layers]


def _rough_size(x: Array) -> float:
    """The RMS to four bits: so coarse that another machine's roundings give the same."""
    finite = x[np.isfinite(x)].astype(np.float64)
    if not finite.any():
        return 1.0
    fraction, exponent = math.frexp(math.sqrt(np.mean(finite**2)))
    return math.ldexp(round(16 * fraction) / 16, max(exponent, -40))


def _parameters(draw: Draw, layer: Layer, size: float, input_size: float) -> dict[str, Array]:
    sublayers: dict[str, dict[str, tuple[int, ...]]] = {}
    for name, shape in layer.parameters:
        prefix, dot, role = name.rpartition(".")
        sublayers.setdefault(prefix + dot, {})[role] = shape
    drawn: dict[str, Array] = {}
    for prefix, shapes in sublayers.items():
        # The other sublayers of a recurrent layer read its state, which is of order 1.
        reads_input = prefix in ("", "input.") or prefix.startswith("u")
        gain = size / input_size if reads_input else 0.7
        drawn |= {prefix + role: one for role, one in _sublayer(draw, layer, shapes, size, gain).items()}
    for name, shape in set(layer.parameters) - set(layer.tensors):
        drawn[name] = np.full(shape, name.endswith("scales") or layer.type == "shortcut")
    return {name: drawn[name].astype(np.float32, copy=False) for name, _ in layer.parameters}


def _sublayer(
    draw: Draw, layer: Layer, shapes: Mapping[str, tuple[int, ...]], size: float, gain: float
) -> dict[str, Array]:
    if layer.type == "shortcut":
        return {"weights": draw.uniform(shapes["weights"], 0.2, 1.5)}
    if layer.type == "implicit":
        return {"weights": _noise(draw, shapes["weights"])}
    if layer.options.get("xnor"):
        gain = size  # only the signs of its input count
    drawn = {}
    deviation: Array = np.ones(1)
    if channels := shapes.get("rolling_variance"):
        exponents = draw.choice(channels, _VARIANCE_EXPONENTS[::-1])
        variance = np.ldexp(draw.uniform(channels, 0.5, 1), exponents)
        deviation = np.sqrt(variance)
        scales = draw.uniform(channels, 0.6, 1.35) * np.where(draw.chance(channels, 0.1), -1, 1)
        # Without weights before it, a small variance must be made up for by the scale.
        drawn["scales"] = scales if "weights" in shapes else scales * deviation * gain
        drawn["rolling_mean"] = (
            _OFFSET_SIZE * draw.normal(channels) * (deviation if "weights" in shapes else 1 / gain)
        )
        drawn["rolling_variance"] = variance
    if "biases" in shapes:
        drawn["biases"] = _OFFSET_SIZE * size * draw.normal(shapes["biases"])
    if shape := shapes.get("weights"):
        terms = math.prod(shape) / math.prod(shapes["biases"])
        by_filter = [1] * len(shape)
        by_filter[layer.type == "deconvolutional"] = -1
        drawn["weights"] = _noise(draw, shape, (deviation * gain / math.sqrt(terms)).reshape(by_filter))
    return drawn


def _noise(draw: Draw, shape: tuple[int, ...], rms: Array | float = 1.0) -> Array:
    """Uniform values, four from each draw of bits, since a large model needs tens of millions."""
    count = math.prod(shape)
    words = -(-count // 4)
    parts = [draw.bits([min(MAX_ELEMENTS, words - start)]) for start in range(0, words, MAX_ELEMENTS)]
    whole = np.concatenate(parts).astype("<u8", copy=False).view("<i2")[:count].reshape(shape)
    return whole * np.asarray(rms / _INT16_RMS, np.float32)
