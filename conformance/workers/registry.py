"""From what the user named to a loaded backend."""

import importlib
import re
from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import NamedTuple

from conformance.errors import InputError
from conformance.workers.backend import Backend, BackendSpec, Unavailable

REFERENCE_BACKEND = "numpy"
ENTRY_POINT_GROUP = "conformance.backends"


class BuiltIn(NamedTuple):
    package: str  # in conformance.backends
    summary: str


BUILT_IN = {
    REFERENCE_BACKEND: BuiltIn("numpy", "the reference, rounded; judged against goldens and other backends"),
    "torch": BuiltIn("torch", "torch's operators on the CPU (extra: torch)"),
    "torch-cuda": BuiltIn("torch", "torch's operators on a GPU (extra: torch)"),
    "cupy": BuiltIn("cupy", "this project's CUDA kernels on a GPU (extra: cuda12 or cuda13)"),
    "cupy-host": BuiltIn("cupy", "the same kernels as host execution, built by the C++ compiler"),
    "darknet": BuiltIn("darknet", "the real darknet: Debian's library, or the build that --library names"),
    "opencv": BuiltIn(
        "opencv", "darknet's files, .onnx files and one-node graphs in cv2.dnn (extra: opencv)"
    ),
    "onnxruntime": BuiltIn("onnxruntime", ".onnx files and one-node graphs on the CPU (extra: onnxruntime)"),
    "openvino": BuiltIn("openvino", ".onnx files and one-node graphs on the CPU (extra: openvino)"),
    "ncnn": BuiltIn("ncnn", "darknet's layers, GridSample and casts on the CPU (extra: ncnn)"),
    "torch-half": BuiltIn("torch_half", "torch's grid_sample on the CPU in float16 (extra: torch)"),
}
# Without `-b`, whichever of these can run.
DEFAULTS = (REFERENCE_BACKEND, "torch", "torch-cuda", "cupy")


def plugged_in() -> dict[str, EntryPoint]:
    """The backends of other packages. Each entry point names a module like a user's backend file."""
    return {
        entry.name: entry for entry in entry_points(group=ENTRY_POINT_GROUP) if entry.name not in BUILT_IN
    }


def require_known(sources: Iterable[str]) -> None:
    """Catch a mistyped name without running any foreign code."""
    for source in sources:
        if reason := _why_unknown(source):
            raise InputError(f"cannot load the backend {source}: {reason}")


def _why_unknown(source: str) -> str:
    if source.endswith(".py"):
        return "" if Path(source).is_file() else "there is no such file"
    if source in BUILT_IN or source in plugged_in():
        return ""
    return f"it is neither a .py file nor one of {', '.join([*BUILT_IN, *plugged_in()])}"


def load_backend(spec: BackendSpec) -> Backend:
    """This runs foreign code, so call it in a worker process."""
    if reason := _why_unknown(spec.source):
        raise Unavailable(reason)
    package = BUILT_IN[spec.source].package if spec.source in BUILT_IN else "user"
    try:
        backend: Backend = importlib.import_module(f"conformance.backends.{package}").load(spec)
    except ModuleNotFoundError as error:
        if spec.source not in BUILT_IN:
            raise
        extra = "".join(re.findall(r" \(extra: .*\)", BUILT_IN[spec.source].summary))
        raise Unavailable(f"{error.name} is not installed{extra}") from error
    return replace(backend, profile=spec.profile) if spec.profile else backend
