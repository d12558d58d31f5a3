"""`onnxruntime`: `grid_sample` and the casts, each as a model of one node on the CPU provider."""

import numpy as np
import onnx.parser
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from conformance.arrays import Array
from conformance.backends.onnxruntime.models import CASTS, model_text
from conformance.spec import Call
from conformance.workers.backend import Backend, BackendSpec

_REFUSALS = (errors.Fail, errors.InvalidArgument, errors.InvalidGraph, errors.NotImplemented)


def load(spec: BackendSpec) -> Backend:
    return Backend(_run, frozenset({"grid_sample", *CASTS}), onnxruntime.__version__)


def _run(call: Call) -> Array:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = onnx.parser.parse_model(model_text(call)).SerializeToString()
    try:
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        if "bfloat16" in call.name:
            return cast_in_place(session, call.inputs[0], CASTS[call.name])
        return session.run(None, call.tensors)[0]
    except _REFUSALS as error:
        raise NotImplementedError(f"ONNX Runtime refuses it: {error}") from error


def cast_in_place(session: onnxruntime.InferenceSession, x: Array, dtype: str) -> Array:
    """The Python binding converts no bfloat16 array, so it is given the arrays' addresses."""
    y = np.zeros(x.shape, dtype)
    binding = session.io_binding()
    for bind, name, array in ((binding.bind_input, "x", x), (binding.bind_output, "y", y)):
        bind(name, "cpu", 0, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), x.shape, array.ctypes.data)
    session.run_with_iobinding(binding)
    return y
