"""Networks and single layers as files, through a backend's `run_network`."""

import inspect
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from conformance.arrays import Array, Outputs, out_of_framework
from conformance.bounds import FLOAT32, Profile
from conformance.dialects import DialectName
from conformance.errors import InputError
from conformance.frameworks.darknet import Network, parse_network
from conformance.frameworks.darknet.cfg.rules import RULES
from conformance.frameworks.darknet.module_cases import Module, on_module
from conformance.frameworks.darknet.ops.network import NETWORK
from conformance.frameworks.darknet.staging.layer_keys import TREE_FILE
from conformance.frameworks.darknet.staging.stage import Staged, stage
from conformance.graph.layout import misfit
from conformance.spec import OPS, Call
from conformance.workers.backend import PartlyJudged, RunNetwork, parameters_of

_IMAGE_LAYERS = {"convolutional", "deconvolutional", "maxpool", "upsample"}


def stageable_ops() -> frozenset[str]:
    """The ops that a `run_network` can stand in for. A cost layer would need a truth."""
    return frozenset(OPS.keys() & RULES.keys() - {"cost"} | {NETWORK})


def adapted(function: Callable[..., Any], module_of: Callable[[Any], Module | None]) -> RunNetwork:
    """A user's `run_network`, which is told the input and the dialect only if it asks."""

    def run_network(cfg: Path, weights: Path, x: Array, dialect: DialectName) -> Any:
        told = {"dialect": dialect} if takes_dialect(function) else {}
        returned = function(str(cfg), str(weights), *[x] * takes_input(function), **told)
        if module := module_of(returned):
            return module
        if isinstance(returned, Mapping):
            return {key: out_of_framework(output) for key, output in returned.items()}
        return list(map(out_of_framework, returned)) if isinstance(returned, list | tuple) else returned

    return run_network


def takes_input(function: Callable[..., Any]) -> bool:
    parameters = [one for one in parameters_of(function) if one.name != "dialect"]
    return len(parameters) > 2 or any(one.kind is one.VAR_POSITIONAL for one in parameters)


def takes_dialect(function: Callable[..., Any]) -> bool:
    return "dialect" in inspect.signature(function).parameters


def through_files(
    run_network: RunNetwork,
    call: Call,
    reader: DialectName | None = None,
    profile: Profile = FLOAT32,
    cfg_name: str = "",
) -> Outputs | PartlyJudged:
    """A network, or one layer's forward pass, as files for the dialect `reader`, by default the call's."""
    if call.keywords.get("train"):
        raise NotImplementedError("run_network is for inference, and this case trains")
    staged = staged_network(call) if call.name == NETWORK else stage(call)
    try:
        network = parse_network(staged.cfg, reader or call.dialect)
    except InputError as error:
        raise NotImplementedError(f"{reader} cannot read this cfg: {error}") from error
    with tempfile.TemporaryDirectory() as folder:
        cfg, weights = staged.write(Path(folder))
        if staged.tree:
            cfg.write_text(staged.cfg.replace(TREE_FILE, str(cfg.with_name(TREE_FILE))), newline="\n")
        if cfg_name:  # by which some ports choose their strides
            cfg = cfg.rename(cfg.with_name(cfg_name))
        returned = run_network(cfg, weights, staged.x, network.dialect)
    if isinstance(returned, Module):
        if not call.op.graph:
            raise NotImplementedError("a module is checked on whole networks")
        return on_module(returned, call.op.graph(call), profile)
    outputs = shaped_outputs(returned, network, len(staged.x))
    if call.name == NETWORK:
        return outputs
    last = str(len(network.layers) - 1)
    if last not in outputs:
        raise ValueError(f"run_network returned nothing for the last layer, {last}")
    if call.name in _IMAGE_LAYERS:  # which spares a reference for its shape alone
        return {"output": outputs[last]}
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


def layer_index(key: object, network: Network) -> int | None:
    text = str(key)
    is_index = text.isascii() and text.isdecimal() and len(text) < 10 and str(int(text)) == text
    return int(text) if is_index and int(text) < len(network.layers) else None


def by_layer(returned: Any, network: Network) -> dict[int, Any]:
    """The outputs of a `run_network`: a list with one for each layer, or a mapping from indices."""
    count = len(network.layers)
    if isinstance(returned, Mapping):
        pairs = list(returned.items())
    elif isinstance(returned, Sequence) and not isinstance(returned, str | bytes):
        if len(returned) != count:
            raise ValueError(
                f"run_network returned {len(returned)} outputs for {count} layers; "
                "to leave layers out, put None in their places or return a dict by index"
            )
        pairs = list(enumerate(returned))
    else:
        kind = type(returned).__name__
        raise TypeError(f"run_network returned a {kind}, not a list or a dict of the layers' outputs")
    outputs = {}
    for key, output in pairs:
        if (index := layer_index(key, network)) is None:
            raise ValueError(f"run_network returned the key {key!r}; the layers are 0 to {count - 1}")
        if output is not None:
            outputs[index] = output
    if not outputs:
        raise ValueError("run_network returned no layer's output")
    return outputs
