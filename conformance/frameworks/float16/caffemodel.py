"""Reading a .caffemodel one layer at a time, so that memory follows the largest layer."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from google.protobuf.message import DecodeError

from conformance.arrays import Array
from conformance.errors import InputError
from conformance.frameworks.float16.caffe_messages import message, stored_values

MAX_RECORDS = 100_000

_LAYER_MESSAGES = {100: "Layer", 2: "V1Layer"}  # by field number
_VARINT, _DELIMITED = 0, 2  # wire types
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type; NVCaffe adds floats to the network
_LAST_RAW_TYPE = 5  # those after the floats are integers and booleans


def iter_blobs(path: Path) -> Iterator[tuple[str, int, Array]]:
    """Each blob in file order: its layer's name, its index there, and its values as stored."""
    with path.open("rb") as file:
        try:
            for layer in _layers(file):
                for index, blob in enumerate(layer.blobs):
                    if not 0 <= blob.raw_data_type <= _LAST_RAW_TYPE:
                        raise DecodeError(f"a blob has the unknown type {blob.raw_data_type}")
                    yield layer.name.decode(errors="replace"), index, stored_values(blob)
        except (DecodeError, ValueError) as error:
            raise InputError(f"{path}: truncated or not a .caffemodel: {error}") from error


def _layers(file: BinaryIO) -> Iterator[Any]:
    size = os.fstat(file.fileno()).st_size
    for _ in range(MAX_RECORDS + 1):
        start = file.tell()
        if start == size:
            return
        number, wire_type = divmod(_read_varint(file), 8)
        if number == 0 or wire_type not in (_VARINT, _DELIMITED, *_FIXED_BYTES):
            raise DecodeError(f"no field of a Caffe network starts at byte {start:,}")
        length = _FIXED_BYTES.get(wire_type) or _read_varint(file)
        if wire_type == _VARINT:
            continue
        if (missing := file.tell() + length - size) > 0:
            raise DecodeError(f"the record at byte {start:,} lacks its last {missing:,} bytes")
        if number not in _LAYER_MESSAGES or wire_type != _DELIMITED:
            file.seek(length, os.SEEK_CUR)
            continue
        layer = message(_LAYER_MESSAGES[number]).FromString(file.read(length))
        # The oldest files nest each layer inside the legacy one.
        yield layer.layer if _LAYER_MESSAGES[number] == "V1Layer" and layer.HasField("layer") else layer
    raise DecodeError(f"it is past the limit of {MAX_RECORDS:,} records")


def _read_varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 64, 7):
        byte = file.read(1)
        if not byte:
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise DecodeError(f"a number is left unfinished at byte {file.tell():,}")
