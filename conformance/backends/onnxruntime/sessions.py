"""Loading and running an .onnx file on the CPU provider. Whatever ONNX Runtime refuses becomes a skip."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from conformance.arrays import Outputs
from conformance.workers.backend import Session

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # its official builds upload usage events once they are loaded

import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as errors

VERSION = onnxruntime.__version__
_REFUSALS = (
    errors.Fail,
    errors.InvalidArgument,
    errors.InvalidGraph,
    errors.NotImplemented,
    errors.RuntimeException,
)
_FILE = re.compile(r"Load model from .*? failed:")  # a temporary one, whose name would differ in each skip
_FATAL = 4  # it would also log what it raises


def new_session(model: Path | bytes, optimised: bool = True) -> "onnxruntime.InferenceSession":
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "1"))
    options.log_severity_level = _FATAL
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = str(model) if isinstance(model, Path) else model
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def open_onnx(model: Path, optimised: bool) -> Session:
    with refusals_skipped():
        session = new_session(model, optimised)

    def run(inputs: Outputs) -> Outputs:
        with refusals_skipped():
            results = session.run(None, dict(inputs))
        return dict(zip((one.name for one in session.get_outputs()), results, strict=True))

    return run


@contextmanager
def refusals_skipped() -> Iterator[None]:
    try:
        yield
    except _REFUSALS as error:
        raise NotImplementedError(f"ONNX Runtime refuses it: {_FILE.sub('', str(error))}") from error
