"""ONNX's protobuf messages, without the rest of its package, which takes over a second to import."""

import importlib.util
import runpy
from pathlib import Path
from typing import TYPE_CHECKING

from conformance.errors import InputError

if TYPE_CHECKING:
    from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto
else:
    if not (_package := importlib.util.find_spec("onnx")):
        raise InputError("reading an .onnx file takes onnx; install nn-conformance[onnxruntime]")
    # Protobuf keeps one class for each message, so these are the very ones that `onnx` has.
    globals().update(
        (name, message)
        for name, message in runpy.run_path(str(Path(_package.origin).with_name("onnx_ml_pb2.py"))).items()
        if name.endswith("Proto")
    )

__all__ = ["AttributeProto", "GraphProto", "ModelProto", "NodeProto", "TensorProto", "ValueInfoProto"]
