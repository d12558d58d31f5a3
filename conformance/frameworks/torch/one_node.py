"""A call of one of PyTorch's ops as an ONNX model of one node, for the runtimes to run."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.frameworks.torch.onnx_nodes import NODES
from conformance.spec import Call

_TYPES = {"float32": "float", "float16": "float16", "float64": "double", "bool": "bool"}


@dataclass(frozen=True)
class OneNode:
    text: str  # in ONNX's text format
    inputs: Outputs
    weights: Outputs  # stored in the model, so that the runtime packs them as it does in a real one


def one_node(call: Call) -> OneNode:
    """Raises NotImplementedError for a call that no single node expresses."""
    if call.dtype.name not in _TYPES:
        raise NotImplementedError(f"the runtime's Python binding takes no {call.dtype} array")
    node = NODES[call.name](**dict(zip(call.op.inputs, call.inputs, strict=True)), **call.keywords)
    attributes = {name: value for name, value in node.attributes.items() if value is not None}
    is_rounded = any(isinstance(one, float) and float(np.float32(one)) != one for one in attributes.values())
    if call.dtype == np.float64 and is_rounded:
        raise NotImplementedError("ONNX's attributes are float32, which is too coarse for float64 data")
    inputs = {name: tensor for name, tensor in node.inputs.items() if tensor is not None}
    weights = {name: tensor for name, tensor in node.weights.items() if tensor is not None}
    declared = ", ".join(_declaration(name, tensor) for name, tensor in inputs.items())
    given = ", ".join(f"{name} = {_literal(value)}" for name, value in attributes.items())
    names = [name if name in inputs | weights else "" for name in (*node.inputs, *node.weights)]
    text = (
        f'<ir_version: 10, opset_import: ["" : {node.opset}]>\n'
        f"g ({declared}) => ({_TYPES[call.dtype.name]}[] output) {{\n"
        f"  output = {node.type}{f'<{given}>' * bool(given)}({', '.join(names).rstrip(', ')})\n}}"
    )
    return OneNode(text, inputs, weights)


def _declaration(name: str, tensor: Array) -> str:
    return f"{_TYPES[tensor.dtype.name]}{list(tensor.shape) or ''} {name}"


def _literal(value: Any) -> str:
    if isinstance(value, str):
        return f'"{value}"'
    return str(list(value) if isinstance(value, tuple) else int(value) if isinstance(value, bool) else value)


def serialized(text: str, weights: Mapping[str, Array]) -> bytes:
    import onnx.parser

    model = onnx.parser.parse_model(text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(one, name) for name, one in weights.items())
    return bytes(model.SerializeToString())


def run_one_node(open_onnx: Callable[[Path, bool], Callable[[Outputs], Outputs]], call: Call) -> Array:
    model = one_node(call)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "case.onnx")
        path.write_bytes(serialized(model.text, model.weights))
        return open_onnx(path, True)(model.inputs)["output"]
