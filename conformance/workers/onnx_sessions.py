"""A worker's side of running an .onnx file."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from conformance.spec import Outcome
from conformance.workers.backend import BackendSpec
from conformance.workers.execution import failed, loaded


def run_file(
    spec: BackendSpec, model: Path, optimised: bool, inputs: Mapping[str, Path], outputs: Mapping[str, Path]
) -> Outcome | None:
    """From tensors' files to tensors' files. It returns what went wrong, if anything."""
    open_onnx, feeds = loaded(spec).open_onnx, {name: np.load(file) for name, file in inputs.items()}
    assert open_onnx
    try:
        results = open_onnx(model, optimised)(feeds)
    except (Exception, SystemExit) as error:
        return failed(error, spec)
    if not isinstance(results, Mapping):
        return Outcome("error", reason=f"returned a {type(results).__name__}, not a dict of outputs by name")
    for name, file in outputs.items():
        if name not in results:
            return Outcome("error", reason=f"did not return `{name}`")
        if (
            not isinstance(result := results[name], np.ndarray | np.generic)
            or result.dtype.kind not in "biuf"
        ):
            return Outcome("skip", reason=f"`{name}` is no tensor of numbers")
        np.save(file, result)
    return None
