"""A model's stored tensors, each read only when it is asked for."""

import math
import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from conformance.arrays import Array
from conformance.errors import InputError
from conformance.files import open_regular
from conformance.frameworks.darknet.weights import refuse_stand_in
from conformance.frameworks.onnx.messages import TensorProto

MAX_ELEMENTS = 1 << 28

# NumPy's own types, by ONNX's number for them. The others come from ml_dtypes.
_PLAIN_NAMES = "float32 uint8 int8 uint16 int16 int32 int64 - bool float16 float64 uint32 uint64"
PLAIN_TYPES = {number: np.dtype(name) for number, name in enumerate(_PLAIN_NAMES.split(), 1) if name != "-"}
_NUMBERS = {dtype: number for number, dtype in PLAIN_TYPES.items()}


def dtype_of(number: int) -> np.dtype[Any]:
    if number in PLAIN_TYPES:
        return PLAIN_TYPES[number]
    import onnx

    if number not in onnx.helper.get_all_tensor_dtypes():
        raise ValueError(f"onnx {onnx.__version__} knows no tensor type {number}")
    return onnx.helper.tensor_dtype_to_np_dtype(number)


def number_of(dtype: np.dtype[Any]) -> int:
    if dtype in _NUMBERS:
        return _NUMBERS[dtype]
    import onnx

    return onnx.helper.np_dtype_to_tensor_dtype(dtype)


def from_array(array: Array, name: str = "") -> TensorProto:
    if array.dtype in _NUMBERS:
        content = array.tobytes()
        return TensorProto(name=name, data_type=_NUMBERS[array.dtype], dims=array.shape, raw_data=content)
    import onnx

    return onnx.numpy_helper.from_array(array, name)


@dataclass(frozen=True)
class Extent:
    """Some bytes of a file."""

    file: Path
    offset: int
    length: int

    def read(self) -> Array:
        content = np.fromfile(self.file, np.uint8, self.length, offset=self.offset)
        if content.size != self.length:
            raise InputError(f"{self.file}: it changed while it was being read")
        return content


@dataclass(frozen=True, eq=False)
class Stored:
    proto: TensorProto  # without its data, if that is in `extent`
    extent: Extent | None = None

    @property
    def size(self) -> int:
        return math.prod(self.proto.dims)

    @property
    def nbytes(self) -> int:
        return self.extent.length if self.extent else self.proto.ByteSize()

    def embedded(self) -> TensorProto:
        if not self.extent:
            return self.proto
        proto, content = self.proto, self.extent.read().tobytes()
        return TensorProto(name=proto.name, data_type=proto.data_type, dims=proto.dims, raw_data=content)

    def read(self) -> Array:
        proto = self.proto
        if (dtype := PLAIN_TYPES.get(proto.data_type)) and (self.extent or proto.HasField("raw_data")):
            content = self.extent.read() if self.extent else np.frombuffer(proto.raw_data, np.uint8)
            return content.view(dtype).reshape(tuple(proto.dims))
        import onnx

        with warnings.catch_warnings(action="ignore"):
            return onnx.numpy_helper.to_array(self.embedded())

    def check(self) -> None:
        """Raises ValueError if `read` would."""
        proto = self.proto
        if min(proto.dims, default=0) < 0 or math.prod(filter(None, proto.dims)) > MAX_ELEMENTS:
            raise ValueError(f"its shape, {list(proto.dims)}, is past the limit of {MAX_ELEMENTS:,} elements")
        if self.extent and proto.data_type in PLAIN_TYPES:
            if self.extent.length != (needed := self.size * PLAIN_TYPES[proto.data_type].itemsize):
                raise ValueError(f"it has {self.extent.length:,} bytes, and its shape needs {needed:,}")
        else:
            dtype_of(proto.data_type)
            self.read()


def located(model: Path, proto: TensorProto) -> Stored:
    """Raises ValueError or OSError for external data that cannot or may not be read."""
    if proto.data_location != TensorProto.EXTERNAL:
        return Stored(proto)
    entries = {entry.key: entry.value for entry in proto.external_data}
    location = entries.get("location", "")
    source = (model.parent / location).resolve()
    # A download cache keeps a model and its data as links into one other folder.
    is_beside = any(source.is_relative_to(one) for one in (model.parent.resolve(), model.resolve().parent))
    if not is_beside or os.path.normpath(location).startswith((os.sep, os.pardir + os.sep)):
        raise ValueError(f"its data, {location}, lies outside the model's folder")
    with open_regular(source) as file:
        refuse_stand_in(file)
    size, offset = source.stat().st_size, int(entries.get("offset", 0))
    length = int(entries.get("length", size - offset))
    if not 0 <= offset <= offset + length <= size:
        raise ValueError(f"{source.name} ends before its data does")
    return Stored(proto, Extent(source, offset, length))


# What a damaged tensor makes NumPy, onnx or the file system raise.
DAMAGE = (ValueError, TypeError, OverflowError, OSError, RuntimeError)
