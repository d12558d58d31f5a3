"""Small ONNX models from their text form."""

import numpy as np
import onnx
import onnx.parser


def parsed(text, opset=18, ir_version=9, domains="", **weights):
    model = onnx.parser.parse_model(
        f'<ir_version: {ir_version}, opset_import: ["": {opset}{domains}]>\n{text}'
    )
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in weights.items()
    )
    return model


def saved(path, text, *arguments, **keywords):
    path.write_bytes(parsed(text, *arguments, **keywords).SerializeToString())
    return path


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)
