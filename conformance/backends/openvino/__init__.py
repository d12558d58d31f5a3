"""`openvino`: .onnx files, and calls as models of one node, on the CPU in float32."""

import numpy as np

from conformance.arrays import Array
from conformance.backends.openvino.sessions import VERSION, open_onnx
from conformance.bounds import FLOAT32
from conformance.frameworks.torch.one_node import run_one_node
from conformance.frameworks.torch.onnx_nodes import NODES
from conformance.spec import Call
from conformance.workers.backend import Backend, BackendSpec


def load(spec: BackendSpec) -> Backend:
    return Backend(_run, frozenset(NODES), VERSION, profile=FLOAT32.flushing(), open_onnx=open_onnx)


def _run(call: Call) -> Array:
    if call.dtype == np.float64:
        raise NotImplementedError("OpenVINO has no float64 arithmetic")
    return run_one_node(open_onnx, call)
