"""Networks on backends: layer by layer through a backend's ops, or as files through its `run_network`."""

import inspect
import math
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.workers.backend import Backend, RunNetwork
from conformance.frameworks.darknet import Layer, Network, parse_network
from conformance.frameworks.darknet.staging.head_keys import TREE_FILE
from conformance.frameworks.darknet.cfg.rules import RULES
from conformance.frameworks.darknet.staging.stage import Staged, stage
from conformance.dialects import DialectName
from conformance.frameworks.darknet.ops.network import NETWORK
from conformance.frameworks.darknet.graph import call_for, walk
from conformance.graph.layout import by_layer, misfit
from conformance.frameworks.darknet.ops.network import unpack
from conformance.spec import OPS, Call


def layered(backend: Backend) -> Backend:
    """A backend of single layers that also runs networks of them, unless it has its own way."""
    if NETWORK in backend.ops:
        return backend

    def run(call: Call) -> Any:
        return _by_layers(backend, call) if call.name == NETWORK else backend.run(call)

    return replace(backend, run=run, ops=backend.ops | {NETWORK})


def stageable_ops() -> frozenset[str]:
    """The ops that a `run_network` can stand in for. A cost layer would need a truth."""
    return frozenset(OPS.keys() & RULES.keys() - {"cost"} | {NETWORK})


def adapted(function: Callable[..., Any]) -> RunNetwork:
    """A user's `run_network`, which is told the dialect only if it asks."""

    def run_network(cfg: Path, weights: Path, x: Array, dialect: DialectName) -> Any:
        returned = function(
            str(cfg), str(weights), x, **({"dialect": dialect} if takes_dialect(function) else {})
        )
        if isinstance(returned, Mapping):
            return {key: _out_of_torch(output) for key, output in returned.items()}
        return list(map(_out_of_torch, returned)) if isinstance(returned, list | tuple) else returned

    return run_network


def _out_of_torch(output: Any) -> Any:
    if not hasattr(output, "detach"):
        return output
    from conformance.backends.torch import to_numpy

    return to_numpy(output)


def takes_dialect(function: Callable[..., Any]) -> bool:
    return "dialect" in inspect.signature(function).parameters


def through_files(run_network: RunNetwork, call: Call) -> Outputs:
    """A network, or the forward pass of a single layer, as a cfg and a weights file."""
    if call.keywords.get("train"):
        raise NotImplementedError("run_network is for inference, and this case trains")
    staged = staged_network(call) if call.name == NETWORK else stage(call)
    network = parse_network(staged.cfg, call.dialect)
    with tempfile.TemporaryDirectory() as folder:
        cfg, weights = staged.write(Path(folder))
        if staged.tree:
            cfg.write_text(staged.cfg.replace(TREE_FILE, str(cfg.with_name(TREE_FILE))), newline="\n")
        returned = run_network(cfg, weights, staged.x, call.dialect)
    outputs = shaped_outputs(returned, network, len(staged.x))
    if call.name == NETWORK:
        return outputs
    last = str(len(network.layers) - 1)
    if last not in outputs:
        raise ValueError(f"run_network returned nothing for the last layer, {last}")
    name, expected = next(iter(call.expect().items()))
    fits = outputs[last].shape == (len(staged.x), *network.layers[-1].result_shape)
    return {name: outputs[last].reshape(expected.value.shape) if fits else outputs[last]}


def staged_network(call: Call) -> Staged:
    x, cfg, weights = call.inputs
    return Staged(cfg.tobytes().decode(), weights.tobytes(), x)


def shaped_outputs(returned: Any, network: Network, batch: int) -> Outputs:
    """Each in its layer's shape, and float64 rounded; a wrong shape stays, for the judge to report."""
    outputs = {}
    for index, output in by_layer(returned, network).items():
        shape = (batch, *network.layers[index].result_shape)
        if isinstance(output, np.ndarray) and output.dtype == np.float64:
            with np.errstate(all="ignore"):
                output = output.astype(np.float32)
        fits = isinstance(output, np.ndarray) and not misfit(output.shape, shape)
        outputs[str(index)] = output.reshape(shape) if fits else output
    return outputs


def _by_layers(backend: Backend, call: Call) -> Outputs:
    x, cfg, weights = call.inputs
    network, tensors = unpack(cfg, weights, call.dialect)
    if lacking := sorted({layer.type for layer in network.layers} - backend.ops):
        raise NotImplementedError(f"it has no {lacking[0]}")

    def step(layer: Layer, inputs: list[Array]) -> Array:
        shape = (len(x), *layer.result_shape)
        layer_call = call_for(network, layer, inputs, tensors[layer.index])
        output = np.array(next(iter(layer_call.named(backend.run(layer_call)).values())), order="C")
        if output.size != math.prod(shape):
            raise ValueError(f"layer {layer.index} {misfit(output.shape, shape)}")
        return output.reshape(shape)

    return {str(layer.index): output for layer, output in walk(network, x, step)}
