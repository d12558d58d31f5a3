"""An export's `manifest.json`, and its tensors: raw, little-endian, in C order."""

import math
import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from conformance.arrays import Array
from conformance.dialects import DialectName
from conformance.documents import later_format
from conformance.errors import InputError
from conformance.files import read_limited, write_atomically
from conformance.frameworks.darknet.staging.layer_keys import TREE_FILE
from conformance.spec import Count
from conformance.spec.draw import MAX_ELEMENTS

MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES = 256 << 20

# Relative and downward only, so that a manifest cannot name a file outside its folder.
File = Annotated[str, msgspec.Meta(pattern=r"^cases/\d{1,9}/\w[\w.]{0,99}$")]
_Integers = Literal["int64", "int32", "uint64", "uint32", "uint16", "uint8", "bool"]
TypeName = Literal["float64", "float32", "float16", "bfloat16", _Integers]


class Tensor(msgspec.Struct, frozen=True):
    name: str
    file: File
    dtype: TypeName
    shape: Annotated[tuple[Count, ...], msgspec.Meta(max_length=8)]

    def __post_init__(self) -> None:
        if math.prod(max(size, 1) for size in self.shape) > 4 * MAX_ELEMENTS:
            raise ValueError(f"past the limit of {4 * MAX_ELEMENTS:,} elements")

    def read(self, folder: Path) -> Array:
        """Raises ValueError unless the file has exactly the right size."""
        dtype, path = _dtype(self.dtype), folder / self.file
        wanted = math.prod(self.shape) * dtype.itemsize
        if not path.is_file():
            raise ValueError(f"{self.file} is missing")
        if (size := path.stat().st_size) != wanted:
            raise ValueError(
                f"{self.file} has {size} bytes, and {self.dtype} {list(self.shape)} takes {wanted}"
            )
        return np.fromfile(path, dtype).reshape(self.shape)


class DarknetFiles(msgspec.Struct, frozen=True):
    """The case as a model. A layer's output is that of the model's last layer."""

    cfg: File
    weights: File
    input: Tensor


class ExportedCase(msgspec.Struct, frozen=True):
    id: str
    op: str
    dialect: DialectName
    options: dict[str, Any]  # all of them, defaults resolved
    left_out: tuple[str, ...]  # the options that hold their defaults because the case does not give them
    inputs: tuple[Tensor, ...]  # the op's positional tensors in order, then its optional ones
    outputs: tuple[Tensor, ...]  # the files to write
    skip_file: File  # to decline the case, write the reason here instead
    digest: str  # of the inputs and options
    built_for: tuple[Count, Count] | None = None
    darknet: DarknetFiles | None = None

    @property
    def answers(self) -> list[str]:
        return [self.skip_file, *(tensor.file for tensor in self.outputs)]

    @property
    def files(self) -> list[str]:
        model = self.darknet
        tree = f"{self.skip_file.rpartition('/')[0]}/{TREE_FILE}"
        staged = [model.cfg, model.weights, model.input.file, tree] if model else []
        return [*self.answers, *(tensor.file for tensor in self.inputs), *staged]


class Manifest(msgspec.Struct, frozen=True):
    format: Literal[1]
    cases: list[ExportedCase]


def write_manifest(folder: Path, manifest: Manifest) -> None:
    lines = b",\n".join(map(msgspec.json.encode, manifest.cases))
    write_atomically(folder / MANIFEST, b'{"format": %d, "cases": [\n%s\n]}\n' % (manifest.format, lines))


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    content = read_limited(path, MAX_MANIFEST_BYTES).removeprefix(BOM_UTF8)
    try:
        return msgspec.json.decode(content, type=Manifest)
    except (UnicodeDecodeError, msgspec.DecodeError, RecursionError) as error:
        place = re.search(r"\(byte (\d+)\)$", str(error))
        line = content.count(b"\n", 0, int(place[1])) + 1 if place else None
        cause = f"line {line}: {error}" if line else later_format(error) or error
        raise InputError(f"{path}: {cause}") from error


def _dtype(name: TypeName) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes  # only when needed: importing it takes over a second

        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(name).newbyteorder("<")
