"""Files of named tensors. Safetensors and .npz are streamed, so no size that they claim is ever allocated."""

import math
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open

from conformance.arrays import Array
from conformance.errors import InputError
from conformance.frameworks.float16.caffemodel import iter_blobs
from conformance.jobs.audit.tensor import Place, Tensor, place_of
from conformance.npy import DAMAGE, open_member, read_header

_PIECE_BYTES = 3 << 18  # a whole number of values of any width
_SAFETENSORS_FLOATS = {
    "F64": "float64",
    "F32": "float32",
    "C64": "float32",
    "F16": "float16",
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    "F6_E2M3": "float6_e2m3fn",
    "F6_E3M2": "float6_e3m2fn",
    "F4": "float4_e2m1fn",
}
_PACKED_BITS = {"F4": 4, "F6_E2M3": 6, "F6_E3M2": 6}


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
            kind, (start, end) = header[key]["dtype"], header[key]["data_offsets"]
            if kind not in _SAFETENSORS_FLOATS:
                yield Tensor(place_of(key), None, "" if kind.startswith(("I", "U", "BOOL")) else kind)
                continue
            file.seek(body + start)
            pieces = _pieces(path, file, _dtype(_SAFETENSORS_FLOATS[kind]), end - start)
            if kind in _PACKED_BITS:
                pieces = map(partial(_unpacked, bits=_PACKED_BITS[kind]), pieces)
            yield Tensor(place_of(key), pieces)


def npz_tensors(path: Path) -> Iterator[Tensor]:
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.namelist():
                with open_member(archive, member) as file:
                    shape, _, stored = read_header(file)
                    place, size = place_of(member.removesuffix(".npy")), math.prod(shape) * stored.itemsize
                    if (dtype := _npy_floats(stored)) is not None:
                        yield Tensor(place, _pieces(path, file, dtype, size))
                    else:
                        yield Tensor(place, None, _unreadable(stored))
    except DAMAGE as error:
        raise InputError(f"{path}: truncated or not an .npz file: {error}") from error


def _npy_floats(stored: np.dtype[Any]) -> np.dtype[Any] | None:
    """NumPy saves the types of ml_dtypes as raw bytes. Only bfloat16 has two; many have one."""
    if stored.kind == "c":
        return np.empty(0, stored).real.dtype
    if stored.str == "|V2" and not stored.names:
        return _dtype("bfloat16")
    return stored if stored.kind == "f" else None


def _unreadable(stored: np.dtype[Any]) -> str:
    return {"O": "pickled objects", "V": f"raw {stored.str[1:]}"}.get(stored.kind, "")


def _dtype(name: str) -> np.dtype[Any]:
    if hasattr(np, name):
        return np.dtype(name)
    import ml_dtypes  # only when needed: importing it takes over a second

    return np.dtype(getattr(ml_dtypes, name))


def _unpacked(packed: Array, bits: int) -> Array:
    """Values narrower than a byte, the first in the lowest bits."""
    digits = np.unpackbits(packed.view(np.uint8), bitorder="little").reshape(-1, bits)
    return np.packbits(digits, axis=1, bitorder="little").view(packed.dtype)


def _pieces(path: Path, file: IO[bytes], dtype: np.dtype[Any], size: int) -> Iterator[Array]:
    try:
        for start in range(0, size, _PIECE_BYTES):
            wanted = min(size - start, _PIECE_BYTES)
            yield np.frombuffer(file.read(wanted), dtype, count=wanted // dtype.itemsize)
    except DAMAGE as error:
        raise InputError(f"{path}: the data of a tensor is truncated or damaged: {error}") from error
