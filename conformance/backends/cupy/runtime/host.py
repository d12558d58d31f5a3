"""The host as a device: its C++ compiler builds the kernels, and their threads run one after another."""

import ctypes
import os
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np

from conformance.arrays import Array
from conformance.backends.cupy.runtime.cache import built
from conformance.backends.cupy.runtime.signatures import KERNELS, Kernel, kernels_in, source_of
from conformance.workers.backend import Unavailable

_FLAGS = ("-std=c++17", "-O2", "-shared", "-fPIC", "-fvisibility=hidden")
_UNWRITTEN = 0xFF  # NaN in every float format, so an element that no thread writes shows


class Host:
    name = "host execution of the CUDA kernels (no GPU)"

    def __init__(self) -> None:
        compiler = shlex.split(os.environ.get("CXX") or "c++")
        try:
            banner = subprocess.run([*compiler, "--version"], capture_output=True, text=True, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise Unavailable(f"the C++ compiler `{compiler[0]}` does not run; CXX names another") from error
        self.version = banner.stdout.partition("\n")[0]
        self._command = [*compiler, *_FLAGS, *shlex.split(os.environ.get("CXXFLAGS", ""))]
        self._libraries: dict[Path, ctypes.CDLL] = {}

    def allocate(self, nbytes: int) -> tuple[object, int]:
        memory = np.full(nbytes, _UNWRITTEN, np.uint8)
        return memory, memory.ctypes.data

    def clear(self, address: int, nbytes: int) -> None:
        ctypes.memset(address, 0, nbytes)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        ctypes.memmove(target, source, nbytes)

    def launch(self, kernel: Kernel, count: int, arguments: Sequence[Array]) -> None:
        if kernel.file not in self._libraries:
            self._libraries[kernel.file] = ctypes.CDLL(str(self._build(kernel.file)))
        entry = self._libraries[kernel.file][f"launch_{list(kernels_in(kernel.file)).index(kernel.name)}"]
        entry((ctypes.c_void_p * len(arguments))(*(argument.ctypes.data for argument in arguments)))

    def watching(self) -> AbstractContextManager[None]:
        return nullcontext()  # a bad access ends the process by itself

    def _build(self, file: Path) -> Path:
        entries = "".join(f"ENTRY(launch_{number}, {name})\n" for number, name in enumerate(kernels_in(file)))

        def compile_to(library: Path) -> None:
            command = [
                *self._command,
                f"-I{KERNELS}",
                "-include",
                str(file),
                "-xc++",
                "-o",
                str(library),
                "-",
            ]
            result = subprocess.run(command, input=entries, capture_output=True, text=True)
            if result.returncode:
                raise RuntimeError(f"{file.name} does not compile: {result.stderr}")

        ingredients = (source_of(file), entries, self._command, self.version, os.uname().machine)
        return built(f"{file.stem}.so", ingredients, compile_to)
