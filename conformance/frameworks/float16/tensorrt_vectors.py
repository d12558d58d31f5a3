"""Conversions measured from TensorRT's Caffe parser. The file's provenance says which build."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import msgspec
import numpy as np

from conformance.arrays import Array, Mask
from conformance.errors import InputError


class Origin(msgspec.Struct):
    repo: str
    branch: str
    commit: str
    platform: str


class _Vector(msgspec.Struct):
    float_bits: str
    half_bits: str
    in_range: bool


class _File(msgspec.Struct):
    provenance: Origin
    vectors: list[_Vector]


@dataclass(frozen=True, eq=False)
class Vectors:
    origin: Origin
    floats: Array
    halves: Array
    in_range: Mask  # the factory's ok flag after converting that one value

    def look_up(self, x: Array) -> Array:
        measured = dict(zip(self.floats.view(np.uint32).tolist(), self.halves, strict=True))
        patterns = x.view(np.uint32).ravel().tolist()
        if not measured.keys() >= set(patterns):
            raise InputError("the golden is stale: TensorRT was not measured on these inputs")
        return np.array([measured[bits] for bits in patterns]).reshape(x.shape)


def read_vectors(references: Path | None = None) -> Vectors:
    path = (references or Path(str(files("conformance.references")))) / "tensorrt" / "half_vectors.json"
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=_File)
        floats = np.array([int(vector.float_bits, 16) for vector in stored.vectors], np.uint32)
        halves = np.array([int(vector.half_bits, 16) for vector in stored.vectors], np.uint16)
    except (OSError, ValueError, OverflowError, msgspec.DecodeError) as error:
        raise InputError(f"the golden file tensorrt/{path.name} is missing or corrupt: {error}") from error
    in_range = np.array([vector.in_range for vector in stored.vectors])
    return Vectors(stored.provenance, floats.view(np.float32), halves.view(np.float16), in_range)
