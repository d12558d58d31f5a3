"""`darknet`: the real program, live. Debian's package by default, or the build that `--library` names."""

import hashlib
import platform
import subprocess
from pathlib import Path

from conformance.arrays import Outputs
from conformance.backends.base import Backend, BackendSpec, Unavailable
from conformance.backends.darknet.layers import run_layer
from conformance.backends.darknet.layout import PJREDDIE
from conformance.backends.darknet.library import Library
from conformance.bounds import FLOAT32
from conformance.ops import OPS, Call

DEBIAN_LIBRARY = Path("/usr/lib/darknet/libdarknet.so")
_OTHER_DIALECTS = {
    "pjreddie-gpu": "darknet's GPU path cannot be run here; the reference follows its CUDA source",
    "alexeyab": "this library is pjreddie's darknet, not the AlexeyAB fork",
}


def load(spec: BackendSpec) -> Backend:
    path = spec.library or DEBIAN_LIBRARY
    if not path.is_file():
        raise Unavailable(f"{path} is missing: install Debian's darknet package, or give --library")
    library = Library(path, PJREDDIE)

    def run(call: Call) -> Outputs:
        if call.dialect in _OTHER_DIALECTS:
            raise NotImplementedError(_OTHER_DIALECTS[call.dialect])
        return run_layer(library, call)

    ops = frozenset(name for name, op in OPS.items() if op.source == "darknet")
    return Backend(run, ops, _version(path), f"CPU ({platform.machine()})", FLOAT32.flushing())


def _version(path: Path) -> str:
    if path == DEBIAN_LIBRARY:
        query = ["dpkg-query", "--show", "--showformat=${Version}", "darknet"]
        return subprocess.run(query, capture_output=True, text=True, check=True).stdout
    return f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"
