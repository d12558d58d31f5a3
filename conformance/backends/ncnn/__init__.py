"""`ncnn`: darknet's layers, `grid_sample` and the casts, each as ncnn's own layers on the CPU."""

from collections.abc import Mapping

import ml_dtypes
import ncnn
import numpy as np

from conformance.arrays import Array
from conformance.backends.ncnn.layers import LAYERS
from conformance.backends.ncnn.nets import cast, forward, param_text, weights_of
from conformance.bounds import FLOAT32
from conformance.spec import Call
from conformance.workers.backend import Backend, BackendSpec, keywords_for

# By op: ncnn's function, and the type that it gives.
CASTS: dict[str, tuple[str, type]] = {
    "to_float16": ("cast_float32_to_float16", np.float16),
    "from_float16": ("cast_float16_to_float32", np.float32),
    "to_bfloat16": ("cast_float32_to_bfloat16", ml_dtypes.bfloat16),
    "from_bfloat16": ("cast_bfloat16_to_float32", np.float32),
}


def load(spec: BackendSpec) -> Backend:
    # Its forward pass turns on flush-to-zero.
    return Backend(_run, frozenset({*LAYERS, *CASTS}), ncnn.__version__, profile=FLOAT32.flushing())


def _run(call: Call) -> Array:
    if not all(x.size for x in call.inputs):
        raise NotImplementedError("ncnn has no empty tensors")
    if call.name not in CASTS:
        param, weights, inputs = model_of(call)
        return forward(param, weights, list(inputs.values()))
    if call.needs():
        raise NotImplementedError("ncnn's casts have one way of rounding")
    function, dtype = CASTS[call.name]
    return cast(function, call.inputs[0], dtype)


def model_of(call: Call) -> tuple[str, Array, Mapping[str, Array]]:
    """The .param's text, the values of the .bin, and the inputs by name."""
    if call.dtype != np.float32:
        raise NotImplementedError(f"the case is for {call.dtype}")
    function, flowing = LAYERS[call.name]
    layers = function(*call.inputs, **keywords_for(function, call, call.dialect))
    inputs = dict(list(call.tensors.items())[: flowing or len(call.inputs)])
    return param_text(layers, len(inputs)), weights_of(layers), inputs
