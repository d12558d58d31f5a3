"""Reading and writing a model's file with its large tensors left on disk.

Protobuf would hold them all at once, twice over. So the three messages around them are taken apart here.
"""

import mmap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError

from conformance.errors import InputError
from conformance.files import open_regular
from conformance.frameworks.darknet.weights import refuse_stand_in
from conformance.frameworks.onnx.messages import GraphProto, ModelProto, TensorProto
from conformance.frameworks.onnx.tensors import Extent, Stored

MAX_FILE_BYTES = 2 << 30  # protobuf's own limit
_MAX_FIELDS = 500_000  # of the model or its graph
_LARGE_BYTES = 1024
_MOST_EMBEDDED = 1 << 30
_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9  # field numbers
_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_PAGE = 1 << 16  # a runtime maps external data that is aligned to this


class _Field(NamedTuple):
    number: int  # 0 unless it holds bytes or a message
    start: int
    content: int
    end: int


def read_skeleton(path: Path) -> tuple[ModelProto, dict[int, Extent]]:
    """The model without the data of its graph's large initializers, and by their index where that lies."""
    with open_regular(path) as file:
        refuse_stand_in(file)
        if not 0 < (size := path.stat().st_size) <= MAX_FILE_BYTES:
            raise InputError(f"{path}: {'past the limit of 2 GiB' if size else 'empty, not an .onnx file'}")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            try:
                return _without_weights(path, data)
            except (DecodeError, IndexError) as error:
                raise InputError(f"{path}: truncated or not an .onnx file: {error}") from error


def _without_weights(path: Path, data: mmap.mmap) -> tuple[ModelProto, dict[int, Extent]]:
    model, extents = ModelProto(), {}
    for outer in _fields(data, 0, len(data)):
        if outer.number != _GRAPH:
            model.MergeFromString(data[outer.start : outer.end])
            continue
        model.graph.SetInParent()
        for part in _fields(data, outer.content, outer.end):
            raw = _raw_data(data, part) if part.number == _INITIALIZER else None
            if raw:
                extents[len(model.graph.initializer)] = Extent(path, raw.content, raw.end - raw.content)
                rest = data[part.content : raw.start] + data[raw.end : part.end]
                model.graph.initializer.add().MergeFromString(rest)
            else:
                model.graph.MergeFromString(data[part.start : part.end])
    return model, extents


def _raw_data(data: mmap.mmap, tensor: _Field) -> _Field | None:
    fields = _fields(data, tensor.content, tensor.end) if tensor.end - tensor.content > _LARGE_BYTES else ()
    return next((one for one in fields if one.number == _RAW_DATA), None)


def _fields(data: mmap.mmap, start: int, end: int) -> Iterator[_Field]:
    for _ in range(_MAX_FIELDS):
        if start == end:
            return
        tag, content = _read_varint(data, start)
        number, kind = divmod(tag, 8)
        if not number or kind not in (_VARINT, _DELIMITED, *_FIXED_BYTES):
            raise DecodeError(f"no field starts at byte {start:,}")
        if kind in _FIXED_BYTES:
            length = _FIXED_BYTES[kind]
        else:
            length, content = _read_varint(data, content)
        stop = content + length * (kind != _VARINT)
        if stop > end:
            raise DecodeError(f"the field at byte {start:,} runs past its end")
        yield _Field(number * (kind == _DELIMITED), start, content, stop)
        start = stop
    raise DecodeError(f"it is past the limit of {_MAX_FIELDS:,} nodes and tensors")


def _read_varint(data: mmap.mmap, start: int) -> tuple[int, int]:
    value = 0
    for index in range(10):
        value |= (data[start + index] & 0x7F) << 7 * index
        if data[start + index] < 0x80:
            return value, start + index + 1
    raise DecodeError(f"no number starts at byte {start:,}")


def write_model(path: Path, header: ModelProto, graph: GraphProto, weights: Sequence[Stored]) -> None:
    """`header` has no graph. Weights that one file could not hold go into a second one beside it."""
    if sum(one.nbytes for one in weights) > _MOST_EMBEDDED:
        weights = list(_moved_out(path.with_name(f"{path.name}.data"), weights))
    pieces: list[bytes | Extent] = [graph.SerializeToString()]
    for one in weights:
        if one.extent:
            start = _bare(one.proto).SerializeToString() + _opening(_RAW_DATA, one.nbytes)
            pieces += [_opening(_INITIALIZER, len(start) + one.nbytes) + start, one.extent]
        else:
            pieces.append(_opening(_INITIALIZER, one.nbytes) + one.proto.SerializeToString())
    length = sum(one.length if isinstance(one, Extent) else len(one) for one in pieces)
    with path.open("wb") as file:
        file.write(header.SerializeToString() + _opening(_GRAPH, length))
        file.writelines(one.read().data if isinstance(one, Extent) else one for one in pieces)


def _moved_out(path: Path, weights: Sequence[Stored]) -> Iterator[Stored]:
    with path.open("wb") as file:
        for one in weights:
            if one.nbytes <= _LARGE_BYTES or not (content := one.embedded().raw_data):
                yield one
                continue
            proto, offset = _bare(one.proto), file.seek(-file.tell() % _PAGE, 1)
            proto.data_location = TensorProto.EXTERNAL
            for key, value in (("location", path.name), ("offset", offset), ("length", file.write(content))):
                proto.external_data.add(key=key, value=str(value))
            yield Stored(proto)


def _bare(proto: TensorProto) -> TensorProto:
    return TensorProto(name=proto.name, data_type=proto.data_type, dims=proto.dims)


def _opening(number: int, length: int) -> bytes:
    encoded = bytearray([number << 3 | _DELIMITED])
    while length >= 0x80:
        encoded.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*encoded, length])
