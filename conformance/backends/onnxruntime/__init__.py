"""`onnxruntime`: .onnx files, and calls as models of one node, on the CPU provider."""

from typing import Any

import numpy as np

from conformance.arrays import Array
from conformance.backends.onnxruntime.models import CASTS, model_text
from conformance.backends.onnxruntime.sessions import VERSION, new_session, open_onnx, refusals_skipped
from conformance.frameworks.torch.one_node import run_one_node
from conformance.frameworks.torch.onnx_nodes import NODES
from conformance.spec import Call
from conformance.workers.backend import Backend, BackendSpec


def load(spec: BackendSpec) -> Backend:
    return Backend(_run, frozenset({"grid_sample", *CASTS, *NODES}), VERSION, open_onnx=open_onnx)


def _run(call: Call) -> Array:
    if call.name in NODES:
        return run_one_node(open_onnx, call)
    import onnx.parser  # slow to import, and a whole model does without

    model = onnx.parser.parse_model(model_text(call)).SerializeToString()
    with refusals_skipped():
        session = new_session(model)
        if "bfloat16" in call.name:
            return cast_in_place(session, call.inputs[0], CASTS[call.name])
        return session.run(None, call.tensors)[0]


def cast_in_place(session: Any, x: Array, dtype: str) -> Array:
    """The Python binding converts no bfloat16 array, so it is given the arrays' addresses."""
    import onnx

    y = np.zeros(x.shape, dtype)
    binding = session.io_binding()
    for bind, name, array in ((binding.bind_input, "x", x), (binding.bind_output, "y", y)):
        bind(name, "cpu", 0, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), x.shape, array.ctypes.data)
    session.run_with_iobinding(binding)
    return y
