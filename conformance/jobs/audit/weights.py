"""From a file to its audit."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from conformance.errors import InputError
from conformance.frameworks.darknet import read_network
from conformance.frameworks.darknet.weights import layers_held, refuse_stand_in
from conformance.jobs.audit.containers import caffe_tensors, npz_tensors, safetensors_tensors
from conformance.jobs.audit.darknet_tensors import darknet_tensors
from conformance.jobs.audit.measure import Measures, measure
from conformance.jobs.audit.tensor import Place, Tensor
from conformance.judge.results import Verdict

MAX_TENSORS = 100_000


def _onnx_tensors(path: Path) -> Iterator[Tensor]:
    with _needing(path, "onnx", extra="onnxruntime"):
        from conformance.jobs.audit.onnx_tensors import onnx_tensors
    return onnx_tensors(path)


def _torch_tensors(path: Path) -> Iterator[Tensor]:
    with _needing(path, "torch", extra="torch"):
        from conformance.jobs.audit.torch_tensors import torch_tensors
    return torch_tensors(path)


@contextmanager
def _needing(path: Path, package: str, extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(f"{path}: reading it takes {package}; install nn-conformance[{extra}]") from error


_READERS = {
    ".caffemodel": caffe_tensors,
    ".safetensors": safetensors_tensors,
    ".npz": npz_tensors,
    ".onnx": _onnx_tensors,
    **dict.fromkeys([".pt", ".pth", ".ckpt", ".bin"], _torch_tensors),
}


@dataclass(frozen=True)
class Row:
    place: Place
    measures: Measures

    @property
    def fails(self) -> bool:
        return bool(self.measures.overflow or self.measures.nan)

    @property
    def vanishes(self) -> bool:
        """It is not zero throughout, but is as float16."""
        found = self.measures
        return found.flushed > 0 and found.flushed + found.zeros == found.count

    def record(self) -> dict[str, Any]:
        names = (field.name for field in fields(Measures) if field.name != "octaves")
        return vars(self.place) | {name: getattr(self.measures, name) for name in names}


@dataclass(frozen=True)
class Audit:
    path: Path
    rows: tuple[Row, ...]
    skipped: tuple[str, ...]  # integers and whatever else is not audited
    unread: tuple[tuple[str, str], ...]  # the name and type of those among them that may hold floats
    dialect: str | None = None  # whose epsilon folded batch norm
    layers: tuple[int, int] | None = None  # how many of a cfg's layers the file holds, and of how many

    @property
    def failures(self) -> list[Row]:
        return [row for row in self.rows if row.fails]

    @property
    def verdict(self) -> Verdict:
        return "fails" if self.failures else "inconclusive" if self.unread else "conforms"

    def to_json(self) -> str:
        document = {
            "format": 1,
            "verdict": self.verdict,
            "dialect": self.dialect,
            "layers": self.layers and dict(zip(("held", "in_cfg"), self.layers, strict=True)),
            "tensors": [row.record() for row in self.rows],
            "flushed_entirely": [vars(row.place) for row in self.rows if row.vanishes],
            "skipped": self.skipped,
            "unread": dict(self.unread),
        }
        return json.dumps(document, indent=1)


def audit_weights(
    path: Path, cfg: Path | None = None, dialect: str | None = None, *, with_octaves: bool = False
) -> Audit:
    if not path.is_file():
        raise InputError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}")
    with path.open("rb") as file:
        refuse_stand_in(file)
    suffix = path.suffix.lower()
    if suffix in _READERS and not (cfg and suffix == ".bin"):
        if cfg or dialect:
            raise InputError(f"{path}: --cfg and --dialect are for darknet weights, not a {path.suffix} file")
        return _audit(path, _READERS[suffix](path), with_octaves)
    if cfg is None:
        raise InputError(f"{path}: darknet weights need --cfg; the other formats are {', '.join(_READERS)}")
    network = read_network(cfg, dialect)
    held = layers_held(path, network)
    audit = _audit(path, darknet_tensors(path, replace(network, layers=network.layers[:held])), with_octaves)
    return replace(audit, dialect=network.dialect, layers=(held, len(network.layers)))


def _audit(path: Path, tensors: Iterator[Tensor], with_octaves: bool) -> Audit:
    rows, skipped, unread = [], [], []
    for count, tensor in enumerate(tensors):
        if count == MAX_TENSORS:
            raise InputError(f"{path}: past the limit of {MAX_TENSORS:,} tensors")
        if tensor.pieces is None:
            skipped.append(tensor.place.name)
            unread += [(tensor.place.name, tensor.unread)] * bool(tensor.unread)
        else:
            rows.append(Row(tensor.place, measure(tensor.pieces, with_octaves=with_octaves)))
    if not any(row.measures.count for row in rows):
        rest = " that can be read: {} has {}".format(*unread[0]) if unread else ""
        raise InputError(f"{path}: holds no floating-point weights{rest}")
    return Audit(path, tuple(rows), tuple(skipped), tuple(unread))
