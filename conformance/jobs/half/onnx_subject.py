"""An ONNX model, node by node as it is written, which is how converters take it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from conformance.arrays import Array
from conformance.errors import InputError
from conformance.frameworks.onnx.graph import to_graph
from conformance.frameworks.onnx.model import Model, read_model
from conformance.frameworks.onnx.structure import is_operator, name_of
from conformance.graph import Graph
from conformance.jobs.half.subject import Input, Subject
from conformance.jobs.onnx_model.inputs import input_files, read_inputs
from conformance.wording import quote

# From which input on an operator takes no 16-bit floats.
_FLOAT32_FROM = {"Resize": 1, "Upsample": 1, "Range": 0, "NonMaxSuppression": 0}
_NARROW_TYPES = ("float16", "bfloat16")


def onnx_subject(path: Path, inputs: Sequence[Path]) -> Subject:
    model = read_model(path)
    graph = to_graph(model, {})
    if not graph.nodes:
        raise InputError(f"{path}: no node lies between its inputs and its outputs")
    for name, node in graph.producers.items():
        if (dtype := graph.types.get(name)) is not None and dtype.name in _NARROW_TYPES:
            raise InputError(
                f"{path}: node {quote(node.name)} is in {dtype} already. Give the float32 model, "
                "or check this one with `conformance model`"
            )
    files = list(input_files(inputs))
    for file in files:  # a bad file is better found now
        read_inputs(file, model)

    def read(file: Path) -> Input:
        return Input(file.name, replace(graph, inputs=read_inputs(file, model)))

    folded = dict(_folded(model, graph))
    return Subject(
        path.name,
        graph,
        [partial(read, file) for file in files] if model.inputs else [partial(Input, "its constants", graph)],
        folded,
        {name for tensors in folded.values() for name in tensors},
        {
            name
            for node in model.nodes
            for name in node.input[_FLOAT32_FROM.get(node.op_type, len(node.input)) :]
        },
        {name: name_of(model.nodes[model.producers[name]]) for name in model.constants},
        {name_of(node) for node in model.nodes if not node.name},
    )


def _folded(model: Model, graph: Graph) -> Iterator[tuple[int, dict[str, Array]]]:
    """What a runtime makes of a convolution that a batch norm follows."""
    for norm in model.nodes:
        if not is_operator(norm, "BatchNormalization") or len(norm.input) != 5:
            continue
        node = graph.producers.get(norm.input[0])
        if not node or node.op != "Conv":
            continue
        own = [name for name in model.nodes[model.producers[norm.input[0]]].input[1:] if name]
        if not own or not all(name in graph.constants for name in (*own, *norm.input[1:])):
            continue
        weights, *bias = (graph.constants[name] for name in own)
        scale, shift, mean, variance = statistics = [graph.constants[name] for name in norm.input[1:]]
        if any(one.shape != weights.shape[:1] for one in (*statistics, *bias)):
            continue
        epsilon = next((one.f for one in norm.attribute if one.name == "epsilon"), 1e-5)
        with np.errstate(all="ignore"):
            factors = scale / np.sqrt(variance + epsilon)
            made = {"weights": (weights.T * factors).T, "bias": (sum(bias) - mean) * factors + shift}
        yield graph.positions[node], {f"folded {name}": x for name, x in made.items()}
