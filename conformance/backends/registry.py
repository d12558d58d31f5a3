"""From what the user named to a loaded backend."""

import importlib
from dataclasses import replace
from pathlib import Path

from conformance.backends.base import Backend, BackendSpec, Unavailable
from conformance.backends.networks import layered
from conformance.backends.user import load_file

REFERENCE_BACKEND = "numpy"
BUILT_IN = {
    REFERENCE_BACKEND: "conformance.backends.numpy",
    "torch": "conformance.backends.torch",
    "torch-cuda": "conformance.backends.torch",
    "cupy": "conformance.backends.cupy",
    "cupy-host": "conformance.backends.cupy",
    "darknet": "conformance.backends.darknet",
}
# Without `-b`, whichever of these can run.
DEFAULTS = (REFERENCE_BACKEND, "torch", "torch-cuda", "cupy")


def load_backend(spec: BackendSpec) -> Backend:
    """This runs foreign code, so call it in a worker process."""
    if spec.source in BUILT_IN:
        try:
            backend: Backend = importlib.import_module(BUILT_IN[spec.source]).load(spec)
        except ModuleNotFoundError as error:
            raise Unavailable(f"{error.name} is not installed") from error
        backend = layered(backend)
    elif spec.source.endswith(".py"):
        backend = load_file(Path(spec.source), spec)
    else:
        raise Unavailable(f"it is neither a .py file nor one of {', '.join(BUILT_IN)}")
    return replace(backend, profile=spec.profile) if spec.profile else backend
