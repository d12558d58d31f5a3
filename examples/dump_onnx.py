"""Write a dump for `conformance model --against` from an ONNX model."""

import numpy as np
import onnx
import onnxruntime


def dump_onnx(model_path, layers, x, path):
    """`layers` maps darknet's layer indices to the names of tensors in the graph. Any may be left out."""
    model = onnx.load(model_path)
    exposed = {output.name for output in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in set(layers.values()) - exposed)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    outputs = session.run(list(layers.values()), {session.get_inputs()[0].name: x})
    np.savez(path, **{str(index): output for index, output in zip(layers, outputs, strict=True)})
