"""Loading and running an .onnx file on the CPU. Whatever OpenVINO refuses becomes a skip."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from conformance.arrays import Outputs
from conformance.frameworks.onnx.wire import read_skeleton
from conformance.workers.backend import Session

# Importing openvino sends a usage event through this package, unless it cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

VERSION = openvino.__version__.split("-")[0]
_CORE = openvino.Core()
_SOURCE_PLACE = re.compile(r"(Exception from|Check '.*' failed at) \S+:\d+:")


def open_onnx(model: Path, optimised: bool) -> Session:
    """It has no way to turn its optimisations off."""
    # Left to itself it computes in 16 bits where it can, and quantises what multiplies 8-bit weights.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
    settings["INFERENCE_NUM_THREADS"] = os.environ.get("OMP_NUM_THREADS", "1")
    graph = read_skeleton(model)[0].graph
    weights = {one.name for one in graph.initializer}
    with _refusals_skipped():
        request = _CORE.compile_model(_CORE.read_model(model), "CPU", settings).create_infer_request()

    # It merges and renames tensors, but keeps their order.
    def run(inputs: Outputs) -> Outputs:
        with _refusals_skipped():
            names = [one.name for one in graph.input if one.name not in weights]
            if len(names) != len(request.model_inputs):
                names = [next(iter(one.names & {*names})) for one in request.model_inputs]
            request.infer([inputs[name] for name in names], share_outputs=True)
        return {
            one.name: np.array(result.data)
            for one, result in zip(graph.output, request.output_tensors, strict=True)
        }

    return run


@contextmanager
def _refusals_skipped() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, openvino.frontend.OpConversionFailure, openvino.frontend.GeneralFailure) as error:
        raise NotImplementedError(f"OpenVINO refuses it: {_SOURCE_PLACE.sub('', str(error))}") from error
