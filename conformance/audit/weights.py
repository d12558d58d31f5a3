"""From a file to its audit."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from conformance.audit.containers import caffe_tensors, npz_tensors, safetensors_tensors
from conformance.audit.darknet_tensors import darknet_tensors
from conformance.audit.measure import Measures, measure
from conformance.audit.tensor import Place, Tensor
from conformance.darknet import read_network
from conformance.errors import InputError

MAX_TENSORS = 100_000
_READERS = {".caffemodel": caffe_tensors, ".safetensors": safetensors_tensors, ".npz": npz_tensors}


@dataclass(frozen=True)
class Row:
    place: Place
    measures: Measures

    @property
    def fails(self) -> bool:
        return bool(self.measures.overflow or self.measures.nan)

    def record(self) -> dict[str, Any]:
        names = (field.name for field in fields(Measures) if field.name != "octaves")
        return vars(self.place) | {name: getattr(self.measures, name) for name in names}


@dataclass(frozen=True)
class Audit:
    path: Path
    rows: tuple[Row, ...]
    skipped: tuple[str, ...]  # tensors that are not floating-point
    dialect: str | None  # whose epsilon folded batch norm

    @property
    def failures(self) -> list[Row]:
        return [row for row in self.rows if row.fails]

    def to_json(self) -> str:
        tensors = [row.record() for row in self.rows]
        document = {"format": 1, "dialect": self.dialect, "tensors": tensors, "skipped": self.skipped}
        return json.dumps(document, indent=1)


def audit_weights(
    path: Path, cfg: Path | None = None, dialect: str | None = None, *, with_octaves: bool = False
) -> Audit:
    if not path.is_file():
        raise InputError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}")
    tensors, dialect = _open(path, cfg, dialect)
    rows, skipped = [], []
    for count, tensor in enumerate(tensors):
        if count == MAX_TENSORS:
            raise InputError(f"{path}: past the limit of {MAX_TENSORS:,} tensors")
        if tensor.pieces is None:
            skipped.append(tensor.place.name)
        else:
            rows.append(Row(tensor.place, measure(tensor.pieces, with_octaves=with_octaves)))
    if not any(row.measures.count for row in rows):
        raise InputError(f"{path}: holds no floating-point weights")
    return Audit(path, tuple(rows), tuple(skipped), dialect)


def _open(path: Path, cfg: Path | None, dialect: str | None) -> tuple[Iterator[Tensor], str | None]:
    reader = _READERS.get(path.suffix.lower())
    if reader and (cfg or dialect):
        raise InputError(f"{path}: --cfg and --dialect are for darknet weights, not a {path.suffix} file")
    if reader:
        return reader(path), None
    if cfg is None:
        raise InputError(f"{path}: darknet weights need --cfg; the other formats are {', '.join(_READERS)}")
    network = read_network(cfg, dialect)
    return darknet_tensors(path, network), network.dialect
