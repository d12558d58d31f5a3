"""The part of Caffe's protobuf schema that holds weights, and the forms in which a blob stores them."""

from functools import cache
from typing import Any

import numpy as np

from conformance.arrays import Array

# NVCaffe's `raw_data_type`. Its other two, 3 and 4, are integers.
RAW_TYPES = {"float64": 0, "float32": 1, "float16": 2}

# Fields as (name, number, type); a type in a list repeats. Names are bytes, as Caffe never checks them.
_SCHEMA: dict[str, list[tuple[str, int, str | list[str]]]] = {
    "Blob": [
        ("data", 5, ["float"]),
        ("double_data", 8, ["double"]),
        ("raw_data_type", 10, "int32"),
        ("raw_data", 12, "bytes"),
    ],
    "Layer": [("name", 1, "bytes"), ("blobs", 7, ["Blob"])],
    "V0Layer": [("name", 1, "bytes"), ("blobs", 50, ["Blob"])],
    "V1Layer": [("layer", 1, "V0Layer"), ("name", 4, "bytes"), ("blobs", 6, ["Blob"])],
    "Net": [("layers", 2, ["V1Layer"]), ("layer", 100, ["Layer"])],
}


def message(name: str, /, **fields: Any) -> Any:
    return _classes()[f"caffe.{name}"](**fields)


@cache
def _classes() -> dict[str, Any]:
    # Imported here because every worker imports the ops, and few of them need protobuf.
    from google.protobuf import descriptor_pb2, message_factory

    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="caffe.proto", package="caffe")
    for name, fields in _SCHEMA.items():
        described = file.message_type.add(name=name)
        for field_name, number, declared in fields:
            repeats = isinstance(declared, list)
            kind = declared[0] if isinstance(declared, list) else declared
            field = described.field.add(name=field_name, number=number)
            field.label = kinds.LABEL_REPEATED if repeats else kinds.LABEL_OPTIONAL
            if kind in _SCHEMA:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".caffe.{kind}"
            else:
                field.type = kinds.Type.Value(f"TYPE_{kind.upper()}")
                field.options.packed = repeats
    return message_factory.GetMessages([file])


def stored_values(blob: Any) -> Array:
    """A blob's values in the type it stores. Of several forms, the one that TensorRT's parser takes."""
    raw = blob.raw_data
    raw_type = next((name for name, number in RAW_TYPES.items() if number == blob.raw_data_type), None)
    if raw and raw_type and (raw_type == "float32" or not blob.data):
        return np.frombuffer(raw, raw_type)
    if blob.double_data and not blob.data:
        return _packed(blob, "double_data", np.dtype("<f8"))
    return _packed(blob, "data", np.dtype("<f4"))


def _packed(blob: Any, name: str, dtype: np.dtype[Any]) -> Array:
    """Written out alone, a packed field ends in its raw values: quick, and NaN payloads survive."""
    alone = message("Blob")
    alone.CopyFrom(blob)
    alone.DiscardUnknownFields()
    for other, _, _ in _SCHEMA["Blob"]:
        if other != name:
            alone.ClearField(other)
    wire = alone.SerializeToString()
    return np.frombuffer(wire, dtype, offset=len(wire) - len(getattr(blob, name)) * dtype.itemsize)
