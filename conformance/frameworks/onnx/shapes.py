"""The shapes that ONNX's own inference finds, before anything is run."""

import importlib.util
import math
import subprocess
import sys

from conformance.arrays import Outputs
from conformance.errors import InputError
from conformance.frameworks.onnx.messages import ModelProto, TensorProto
from conformance.frameworks.onnx.model import Model
from conformance.frameworks.onnx.parts import described
from conformance.frameworks.onnx.tensors import MAX_ELEMENTS
from conformance.wording import quote

_MOST_READ = 1024  # elements of a weight that may decide a shape
_SECONDS = 60
# In a process of its own, since a damaged node can crash it, and without onnx's slow imports.
_INFER = """
import importlib.machinery, importlib.util, sys
spec = importlib.machinery.PathFinder.find_spec("onnx_cpp2py_export", sys.argv[1:])
infer = importlib.util.module_from_spec(spec)
spec.loader.exec_module(infer)
sys.stdout.buffer.write(infer.shape_inference.infer_shapes(sys.stdin.buffer.read(), False, False, True))
"""


def inferred_shapes(model: Model, inputs: Outputs) -> dict[str, tuple[int, ...]]:
    """Of those tensors whose shapes it can tell."""
    proto = ModelProto(ir_version=max(model.header.ir_version, 4), opset_import=model.header.opset_import)
    proto.graph.node.extend(model.nodes)
    proto.graph.input.extend(described(name, x) for name, x in inputs.items())
    for name, one in model.weights.stored.items():
        bare = TensorProto(
            name=name, data_type=one.proto.data_type, dims=one.proto.dims, data_location="EXTERNAL"
        )
        proto.graph.initializer.append(one.embedded() if one.size <= _MOST_READ else bare)
    package = importlib.util.find_spec("onnx")
    command = [
        sys.executable,
        "-I",
        "-S",
        "-c",
        _INFER,
        *((package and package.submodule_search_locations) or ()),
    ]
    try:
        done = subprocess.run(
            command, input=proto.SerializeToString(), capture_output=True, timeout=_SECONDS, check=True
        )
    except subprocess.SubprocessError:
        return {}
    values = ModelProto.FromString(done.stdout).graph.value_info
    tensors = {one.name: one.type.tensor_type for one in values if one.type.tensor_type.HasField("shape")}
    return {
        name: tuple(size.dim_value for size in one.shape.dim)
        for name, one in tensors.items()
        if all(size.HasField("dim_value") for size in one.shape.dim)
    }


def require_within_limit(model: Model, inputs: Outputs) -> None:
    for name, shape in inferred_shapes(model, inputs).items():
        if math.prod(shape) > MAX_ELEMENTS:
            limit = f"past the limit of {MAX_ELEMENTS:,} elements"
            raise InputError(
                f"{model.path}: the tensor {quote(name)}, of shape {list(shape)}, would be {limit}"
            )
