"""`darknet`: the real program, live. Debian's package by default, or the build that `--library` names."""

import hashlib
import platform
import shutil
import subprocess
from pathlib import Path

from conformance.arrays import Array, Outputs
from conformance.backends.darknet.builds import Build
from conformance.backends.darknet.functions import FUNCTIONS
from conformance.backends.darknet.layers import run_layer
from conformance.backends.darknet.library import Library
from conformance.backends.darknet.networks import run_case, run_files
from conformance.backends.darknet.patches import REMARKS
from conformance.bounds import FLOAT32
from conformance.dialects import DialectName, arithmetic_of
from conformance.frameworks.darknet.ops.network import NETWORK
from conformance.spec import OPS, Call
from conformance.workers.backend import Backend, BackendSpec, Unavailable

DEBIAN_LIBRARY = Path("/usr/lib/darknet/libdarknet.so")


def load(spec: BackendSpec) -> Backend:
    path = spec.library or DEBIAN_LIBRARY
    if not path.is_file():
        raise Unavailable(f"{path} is missing: install Debian's darknet package, or give --library")
    library = Library(path)
    build = library.build
    if spec.dialect and arithmetic_of(spec.dialect) == "alexeyab" and not spec.library:
        raise Unavailable("Debian's darknet is pjreddie's; give a build of the fork with --library")
    if spec.fold_batchnorm and not build.folded_network_size:
        raise Unavailable(f"{build.title} cannot fold batch norm; give a build of the fork with --library")

    def run_network(cfg: Path, weights: Path, x: Array, dialect: DialectName) -> list[Array]:
        return run_files(library, cfg, weights, x, folded=spec.fold_batchnorm)

    def run(call: Call) -> Outputs:
        if call.dialect == "pjreddie-gpu":
            raise NotImplementedError(
                "darknet's GPU path is not recorded; the reference follows its CUDA source"
            )
        if arithmetic_of(call.dialect) != arithmetic_of(build.dialect):
            raise NotImplementedError(
                f"the case is for the dialect {call.dialect}, and this is {build.title}"
            )
        if call.name in FUNCTIONS:
            return FUNCTIONS[call.name](library, call)
        return run_case(library, call) if call.name == NETWORK else run_layer(library, call)

    ops = frozenset(name for name, op in OPS.items() if op.source == "darknet")
    return Backend(
        run,
        ops,
        _version(path, build),
        f"CPU ({platform.machine()})",
        FLOAT32.flushing(),
        remarks=REMARKS if build.needs_patches else {},
        run_network=run_network,
    )


def _version(path: Path, build: Build) -> str:
    if path == DEBIAN_LIBRARY:
        query = ["dpkg-query", "--show", "--showformat=${Version}", "darknet"]
        return subprocess.run(query, capture_output=True, text=True, check=True).stdout
    # A build carries no version of its own, so name the commit of the checkout that it lies in.
    query = ["git", "-C", str(path.resolve().parent), "rev-parse", "--short=8", "HEAD"]
    commit = (
        subprocess.run(query, capture_output=True, text=True).stdout.strip() if shutil.which("git") else ""
    )
    return f"{build.dialect} {commit or 'sha256:' + hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"
