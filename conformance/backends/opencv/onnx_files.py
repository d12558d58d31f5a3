"""Loading and running an .onnx file in `cv2.dnn`."""

import math
from pathlib import Path

import cv2
import numpy as np

from conformance.arrays import Array, Outputs
from conformance.backends.opencv.nets import refusals_skipped
from conformance.workers.backend import Session


def open_onnx(path: Path, optimised: bool) -> Session:
    # These need the onnx package, which darknet's files do not.
    from conformance.frameworks.onnx.model import read_model
    from conformance.frameworks.onnx.shapes import inferred_shapes
    from conformance.frameworks.onnx.tensors import PLAIN_TYPES

    model = read_model(path)
    types = (PLAIN_TYPES.get(model.types[name]) for name in (*model.inputs, *model.outputs))
    if any(one and one.kind in "iu" and one.itemsize < 4 for one in types):
        raise NotImplementedError("OpenCV keeps quantised tensors in a form of its own")
    with refusals_skipped():
        net = cv2.dnn.readNetFromONNX(np.frombuffer(_with_output_shapes(path), np.uint8))
        net.enableWinograd(False)
        net.enableFusion(optimised)

    def run(inputs: Outputs) -> Outputs:
        with refusals_skipped():
            for name, x in inputs.items():
                net.setInput(_as_blob(x), name)
            results = dict(zip(model.outputs, net.forward(list(model.outputs)), strict=True))
        shapes = inferred_shapes(model, inputs) if any(np.ndim(y) < 3 for y in results.values()) else {}
        return {
            name: _as_declared(np.asarray(y), shapes.get(name), PLAIN_TYPES.get(model.types[name]))
            for name, y in results.items()
        }

    return run


def _with_output_shapes(path: Path) -> bytes:
    """It insists that each output declares a shape, and then ignores it."""
    from conformance.frameworks.onnx.messages import ModelProto

    model = ModelProto.FromString(path.read_bytes())
    for output in model.graph.output:
        output.type.tensor_type.shape.SetInParent()
    return model.SerializeToString()


def _as_blob(x: Array) -> Array:
    """It computes in float32 alone, and takes the last of three axes for colours unless told otherwise."""
    if x.dtype == np.float64 or not x.size or not np.array_equal(x.astype(np.float32), x, equal_nan=True):
        raise NotImplementedError("OpenCV takes only what a float32 tensor can hold")
    return cv2.Mat(np.ascontiguousarray(x, np.float32), wrap_channels=False)  # type: ignore[no-untyped-call]


def _as_declared(y: Array, shape: tuple[int, ...] | None, dtype: np.dtype[np.generic] | None) -> Array:
    """Its tensors are float32, and have at least two axes."""
    if shape is not None and len(shape) < 2 and y.size == math.prod(shape):
        y = y.reshape(shape)
    with np.errstate(all="ignore"):
        is_kept = dtype is not None and (dtype.kind == "f" or np.array_equal(y.astype(dtype), y))
        return y.astype(dtype) if is_kept else y
