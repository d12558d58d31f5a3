"""A CUDA device, through CuPy's memory pool and driver bindings. All work is on the default stream."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cupy
from cupy.cuda import driver, runtime

from conformance.arrays import Array
from conformance.backends.cupy.runtime import nvrtc
from conformance.backends.cupy.runtime.signatures import Kernel
from conformance.workers.backend import Unavailable, WorkerSpoiled

_THREADS = 256  # a whole number of warps, as the reductions need
_BLOCKS_PER_PROCESSOR = 32


class Gpu:
    def __init__(self) -> None:
        try:
            properties = runtime.getDeviceProperties(runtime.getDevice())
        except runtime.CUDARuntimeError as error:
            raise Unavailable(
                f"CuPy finds no usable GPU ({error}); `cupy-host` runs the same kernels without one"
            ) from error
        self.name: str = properties["name"].decode()
        try:
            self.version = f"CuPy {cupy.__version__}, NVRTC {nvrtc.version()}"
        except Exception as error:  # each release of CuPy raises another type
            raise Unavailable(f"CuPy finds no NVRTC ({error}); install the extra cuda12 or cuda13") from error
        self._architecture = f"sm_{properties['major']}{properties['minor']}"
        self._most_blocks = _BLOCKS_PER_PROCESSOR * properties["multiProcessorCount"]
        self._functions: dict[Path, dict[str, Any]] = {}

    def allocate(self, nbytes: int) -> tuple[object, int]:
        memory = cupy.cuda.alloc(nbytes)
        return memory, memory.ptr

    def clear(self, address: int, nbytes: int) -> None:
        if nbytes:
            runtime.memset(address, 0, nbytes)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        if nbytes:
            runtime.memcpy(target, source, nbytes, runtime.memcpyDefault)

    def launch(self, kernel: Kernel, count: int, arguments: Sequence[Array]) -> None:
        if kernel.file not in self._functions:
            self._functions[kernel.file] = self._load(kernel.file)
        blocks = min(
            count if kernel.block_per_item else (count + _THREADS - 1) // _THREADS, self._most_blocks
        )
        self._functions[kernel.file][kernel.name]((blocks,), (_THREADS,), tuple(arguments))

    @contextmanager
    def watching(self) -> Iterator[None]:
        try:
            yield
            runtime.deviceSynchronize()  # a kernel's fault is reported late, and belongs to this call
        except (runtime.CUDARuntimeError, driver.CUDADriverError) as error:
            raise WorkerSpoiled(f"CUDA error: {error}") from error

    def _load(self, file: Path) -> dict[str, Any]:
        binary = nvrtc.cached_binary(file, self._architecture)
        module = cupy.cuda.Module()
        module.load(binary.cubin)
        return {name: module.get_function(symbol) for name, symbol in binary.symbols.items()}
