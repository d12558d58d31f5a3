"""Files of named tensors. Safetensors and .npz are streamed, so no size that they claim is ever allocated."""

import math
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open

from conformance.arrays import Array
from conformance.audit.tensor import Place, Tensor
from conformance.caffe.reader import iter_blobs
from conformance.errors import InputError
from conformance.npy import DAMAGE, open_member, read_header

_PIECE_BYTES = 1 << 20
_SAFETENSORS_FLOATS = {
    "F64": "float64",
    "F32": "float32",
    "F16": "float16",
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
}


def caffe_tensors(path: Path) -> Iterator[Tensor]:
    for layer, index, values in iter_blobs(path):
        yield Tensor(Place(layer, f"blob {index}"), [values])


def safetensors_tensors(path: Path) -> Iterator[Tensor]:
    try:
        # The library checks the header. Reading through it would map the whole file into memory.
        with safe_open(path, "numpy") as checked:
            keys = checked.offset_keys()
    except SafetensorError as error:
        raise InputError(f"{path}: truncated or not a .safetensors file: {error}") from error
    with path.open("rb") as file:
        header = msgspec.json.decode(file.read(int.from_bytes(file.read(8), "little")))
        body = file.tell()
        for key in keys:
            file.seek(body + header[key]["data_offsets"][0])
            dtype = _SAFETENSORS_FLOATS.get(header[key]["dtype"])
            pieces = _pieces(path, file, _dtype(dtype), header[key]["shape"]) if dtype else None
            yield Tensor(_place(key), pieces)


def npz_tensors(path: Path) -> Iterator[Tensor]:
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.namelist():
                with open_member(archive, member) as file:
                    shape, _, dtype = read_header(file)
                    pieces = _pieces(path, file, dtype, shape) if dtype.kind == "f" else None
                    yield Tensor(_place(member.removesuffix(".npy")), pieces)
    except DAMAGE as error:
        raise InputError(f"{path}: truncated or not an .npz file: {error}") from error


def _dtype(name: str) -> np.dtype[Any]:
    if hasattr(np, name):
        return np.dtype(name)
    import ml_dtypes  # only when needed: importing it takes over a second

    return np.dtype(getattr(ml_dtypes, name))


def _place(key: str) -> Place:
    return Place(key.rpartition(".")[0] or key, key)


def _pieces(path: Path, file: IO[bytes], dtype: np.dtype[Any], shape: tuple[int, ...]) -> Iterator[Array]:
    size = math.prod(shape) * dtype.itemsize
    try:
        for start in range(0, size, _PIECE_BYTES):
            wanted = min(size - start, _PIECE_BYTES)
            yield np.frombuffer(file.read(wanted), dtype, count=wanted // dtype.itemsize)
    except DAMAGE as error:
        raise InputError(f"{path}: the data of a tensor is truncated or damaged: {error}") from error
