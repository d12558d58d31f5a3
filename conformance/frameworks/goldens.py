"""Which programs a case has goldens from, and looking them up."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from conformance.workers.execution import Outcome
from conformance.dialects import DialectName
from conformance.spec.case import Case
from conformance.frameworks.float16 import tensorrt_golden as tensorrt
from conformance.spec.goldens import GoldenError, Provenance, Recording, read_recording
from conformance.spec import Call


@dataclass(frozen=True)
class Source:
    name: str
    folder: str
    backend: str  # the built-in backend that runs the program
    upstream: str  # it records the ops that have this `source`
    dialects: tuple[DialectName, ...] = ("pjreddie", "pjreddie-gpu")
    # A source that needs special hardware records only these ops, and may lack the cases added since.
    only: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return f"golden:{self.name}"

    def covers(self, case: Case) -> bool:
        chosen = not self.only or case.op in self.only
        return case.has_golden and case.source == self.upstream and case.dialect in self.dialects and chosen

    def path(self, references: Path, op: str) -> Path:
        return references / self.folder / f"{op}.safetensors"


SOURCES = (
    Source("darknet", "darknet", "darknet", "darknet"),
    Source("darknet", "darknet-alexeyab", "darknet", "darknet", dialects=("alexeyab",)),
    Source("pytorch", "pytorch", "torch", "pytorch"),
    Source(
        "pytorch-cuda", "pytorch-cuda", "torch-cuda", "pytorch", only=("grid_sample", "grid_sample_backward")
    ),
)
_TENSORRT = Source("tensorrt", "tensorrt", backend="", upstream="tensorrt")  # imported, not recorded


@dataclass(frozen=True)
class Golden:
    source: Source
    provenance: Provenance | None  # None when it cannot be used; the outcome then says why
    outcome: Outcome


def built_in_references() -> Path:
    return Path(str(files("conformance.references")))


def goldens_of(case: Case, call: Call, references: Path) -> Iterator[Golden]:
    if _TENSORRT.covers(case):
        yield _measured(call, references)
    for source in SOURCES:
        path = source.path(references, case.op)
        if not source.covers(case) or (source.only and not path.exists()):
            continue
        recording = _read_once(path)
        if isinstance(recording, GoldenError):
            yield _unusable(source, str(recording))
        elif (entry := recording.entries.get(case.id)) is None:
            if not source.only:
                yield _unusable(source, "the golden is missing")
        elif entry.digest != call.digest():
            yield _unusable(source, "the golden is stale: it was recorded for other inputs")
        else:
            outcome = Outcome(entry.status, recording.outputs.get(entry.digest, {}), entry.reason)
            yield Golden(source, recording.provenance, outcome)


def _measured(call: Call, references: Path) -> Golden:
    try:
        provenance, outputs = tensorrt.look_up(call, references)
    except GoldenError as error:
        return Golden(_TENSORRT, None, Outcome("error", reason=str(error)))
    return Golden(_TENSORRT, provenance, Outcome("ran", outputs))


def _unusable(source: Source, reason: str) -> Golden:
    return Golden(source, None, Outcome("error", reason=f"{reason}; see `conformance record {source.name}`"))


@cache
def _read_once(path: Path) -> Recording | GoldenError:
    try:
        return read_recording(path)
    except GoldenError as error:
        return error
