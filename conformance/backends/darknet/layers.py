"""One layer of the real darknet, forward and backward, built from the call's own cfg and weights."""

import contextlib
import tempfile
from pathlib import Path

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.backends.darknet.library import Library, Struct
from conformance.backends.darknet.overruns import decline_overrun
from conformance.frameworks.darknet.staging.merging_keys import feed_for
from conformance.frameworks.darknet.staging.stage import BACKWARD, section_of, section_text, stage
from conformance.spec import Call

# darknet resizes a cost layer to the size of the layer before it, so there has to be one.
_IDENTITY = section_text("upsample", {"stride": 1})
# Resizing these changes their size, but not the height and width that they report.
_KEEP_OLD_SHAPE = {"yolo", "region"}
_UPDATES = {"weight_updates": "weights", "bias_updates": "biases", "scale_updates": "scales"}


def run_layer(library: Library, call: Call) -> Outputs:
    decline_overrun(call)
    is_cost, is_backward = section_of(call) == "cost", call.name.endswith(BACKWARD)
    network, x = _build(library, call, lead_in=_IDENTITY if is_cost and call.built_for else "")
    layer = library.layers(network)[-1]
    is_training = is_backward or call.keywords.get("train", False)
    if not (is_training or is_cost):
        library.predict(network, x)
        output = library.output(layer)
        return {"output": output.reshape(x.shape) if call.name in _KEEP_OLD_SHAPE else output}
    if not library.build.trains:
        raise NotImplementedError(f"{library.build.title} is driven for inference only")
    if section_of(call) in ("route", "shortcut"):
        return _source_deltas(library, network, x, call)
    tensors = call.tensors
    x_delta = tensors["previous_delta"].copy() if "previous_delta" in tensors else np.zeros_like(x)
    network["input"], network["truth"], network["delta"] = x, tensors.get("truth"), x_delta
    network["train"] = is_training
    library.call("forward_network", network)
    if not is_backward:
        return _cost_outputs(layer, x) if is_cost else {"output": library.output(layer)}
    if "delta" in tensors:
        layer.floats("delta", tensors["delta"].shape)[...] = tensors["delta"]
    library.call("backward_network", network)
    updates = {name: layer.floats(name, tensors[of].shape) for name, of in _UPDATES.items() if of in tensors}
    return {"x_delta": x_delta, **updates}


def _build(library: Library, call: Call, lead_in: str) -> tuple[Struct, Array]:
    staged = stage(call, plane=call.built_for, lead_in=lead_in)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        network = library.load(*staged.write(Path(folder)))
    if call.built_for:
        library.call("resize_network", network, staged.x.shape[3], staged.x.shape[2])
    # A masked cost writes into its input by design.
    return network, staged.x.copy()


def _source_deltas(library: Library, network: Struct, x: Array, call: Call) -> Outputs:
    """The backward pass of a layer that reads several others, stopped before it goes through them."""
    layers, tensors = library.layers(network), call.tensors
    fed = feed_for(call, section_of(call))
    if any(fed.layers[index].section == "crop" for index in fed.outlets):
        raise NotImplementedError(
            "these sources take a [crop] to feed, and darknet gives that layer no delta"
        )
    network["input"], network["train"] = x, True
    library.call("forward_network", network)
    deltas = [
        layers[index].floats("delta", source.shape)
        for index, source in zip(fed.outlets, call.inputs, strict=False)
    ]
    earlier = [tensors.get("previous_delta"), tensors.get("previous_source_delta")]
    if call.name == "route_backward" and earlier[0] is not None:
        ends = np.cumsum([delta[0].size for delta in deltas])
        earlier = list(np.split(earlier[0].reshape(len(x), -1), ends[:-1], axis=1))
    for delta, values in zip(deltas, earlier, strict=False):
        if values is not None:
            delta[...] = values.reshape(delta.shape)
    layers[-1].floats("delta", tensors["delta"].shape)[...] = tensors["delta"]
    layers[-2]["stopbackward"] = True
    library.call("backward_network", network)
    return call.named(deltas)


def _cost_outputs(layer: Struct, x: Array) -> Outputs:
    error, delta = (layer.floats(name, (layer["batch"], layer["outputs"])) for name in ("output", "delta"))
    return {
        "error": error.reshape(x.shape),
        "delta": delta.reshape(x.shape),
        "total": layer.floats("cost", ()),
    }
