"""The shapes that ONNX's own inference finds, for a runtime or a dump that does not keep them."""

from conformance.arrays import Outputs
from conformance.frameworks.onnx.messages import ModelProto, TensorProto
from conformance.frameworks.onnx.model import Model
from conformance.frameworks.onnx.parts import described

_MOST_READ = 1024  # elements of a weight that may decide a shape


def inferred_shapes(model: Model, inputs: Outputs) -> dict[str, tuple[int, ...]]:
    import onnx

    proto = ModelProto(ir_version=max(model.header.ir_version, 4), opset_import=model.header.opset_import)
    proto.graph.node.extend(model.nodes)
    proto.graph.input.extend(described(name, x) for name, x in inputs.items())
    for name, one in model.weights.stored.items():
        bare = TensorProto(
            name=name, data_type=one.proto.data_type, dims=one.proto.dims, data_location="EXTERNAL"
        )
        proto.graph.initializer.append(one.embedded() if one.size <= _MOST_READ else bare)
    try:
        values = onnx.shape_inference.infer_shapes(proto, data_prop=True).graph.value_info
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError, RuntimeError):
        return {}
    tensors = {one.name: one.type.tensor_type for one in values if one.type.tensor_type.HasField("shape")}
    return {
        name: tuple(size.dim_value for size in one.shape.dim)
        for name, one in tensors.items()
        if all(size.HasField("dim_value") for size in one.shape.dim)
    }
