"""Which programs a case has goldens from, and looking them up."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from conformance.bounds.profile import parse_profile
from conformance.dialects import DialectName
from conformance.errors import InputError
from conformance.frameworks.float16.tensorrt_vectors import read_vectors
from conformance.spec import Call, Case, Outcome, Port
from conformance.spec.goldens import GoldenError, Recording, read_recording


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


def built_in_references() -> Path:
    return Path(str(files("conformance.references")))


def goldens_of(case: Case, call: Call, references: Path) -> Iterator[tuple[Port, Outcome]]:
    """One that cannot be used has no version, and its outcome says why."""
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
            made = recording.provenance
            port = Port(source.label, made.version, made.device, parse_profile(made.profile))
            yield port, Outcome(entry.status, recording.outputs.get(entry.digest, {}), entry.reason)


def _measured(call: Call, references: Path) -> tuple[Port, Outcome]:
    """TensorRT's parser cannot be run from here, so its answers are looked up among measured ones."""
    try:
        vectors = read_vectors(references)
        origin, halves = vectors.origin, vectors.look_up(call.inputs[0])
    except InputError as error:
        return Port(_TENSORRT.label), Outcome("error", reason=str(error))
    port = Port(_TENSORRT.label, f"{origin.branch} {origin.commit[:8]}", origin.platform)
    return port, Outcome("ran", {"output": halves})


def _unusable(source: Source, reason: str) -> tuple[Port, Outcome]:
    return Port(source.label), Outcome("error", reason=f"{reason}; see `conformance record {source.name}`")


@cache
def _read_once(path: Path) -> Recording | GoldenError:
    try:
        return read_recording(path)
    except GoldenError as error:
        return error
