"""Compiling for a GPU, which needs none.

This calls NVRTC itself, because CuPy's `RawKernel` and `RawModule` always append `-ftz=true`.
"""

from pathlib import Path

import msgspec
from cupy_backends.cuda.libs import nvrtc

from conformance.backends.cupy.runtime.cache import built
from conformance.backends.cupy.runtime.signatures import KERNELS, kernels_in, source_of

# Subnormals are kept, division and roots are correctly rounded, and multiply-adds may fuse.
OPTIONS = ("--std=c++17", "--ftz=false", "--prec-div=true", "--prec-sqrt=true", "--fmad=true")


class Binary(msgspec.Struct, frozen=True):
    cubin: bytes
    symbols: dict[str, str]  # each kernel's mangled name
    warnings: str


def version() -> str:
    return ".".join(map(str, nvrtc.getVersion()))


def compile_file(file: Path, architecture: str) -> Binary:
    program = nvrtc.createProgram(file.read_text(encoding="utf-8"), file.name, (), ())
    try:
        for name in kernels_in(file):
            nvrtc.addNameExpression(program, name)
        nvrtc.compileProgram(program, (*OPTIONS, f"-I{KERNELS}", f"--gpu-architecture={architecture}"))
        symbols = {name: nvrtc.getLoweredName(program, name) for name in kernels_in(file)}
        return Binary(nvrtc.getCUBIN(program), symbols, nvrtc.getProgramLog(program))
    except nvrtc.NVRTCError as error:
        raise RuntimeError(f"{file.name} does not compile: {nvrtc.getProgramLog(program)}") from error
    finally:
        nvrtc.destroyProgram(program)


def cached_binary(file: Path, architecture: str) -> Binary:
    def compile_to(path: Path) -> None:
        path.write_bytes(msgspec.msgpack.encode(compile_file(file, architecture)))

    ingredients = (source_of(file), OPTIONS, architecture, version(), Binary.__struct_fields__)
    path = built(f"{file.stem}.msgpack", ingredients, compile_to)
    return msgspec.msgpack.decode(path.read_bytes(), type=Binary)
