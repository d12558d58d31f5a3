"""`openvino`: .onnx files, and calls as models of one node, on the CPU in float32."""

from conformance.backends.openvino.sessions import VERSION, open_onnx
from conformance.bounds import FLOAT32
from conformance.workers.backend import Backend, BackendSpec


def load(spec: BackendSpec) -> Backend:
    return Backend(lambda call: None, frozenset(), VERSION, profile=FLOAT32.flushing(), open_onnx=open_onnx)
