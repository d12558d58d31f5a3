"""The thing under test, and what it made of a call or a graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from conformance.arrays import Array
from conformance.bounds import FLOAT32, Profile
from conformance.dialects import DialectName

PLACEHOLDER = "calls conformance.reference, so passing proves nothing"


@dataclass(frozen=True)
class Port:
    """Whatever is judged: a backend, a dump, an exported program or a source of goldens."""

    name: str
    version: str = ""
    device: str = "CPU"
    profile: Profile = FLOAT32
    ops: frozenset[str] = frozenset()
    promised: frozenset[str] = frozenset()  # the ops that it must not decline altogether
    # By op: what a golden's provenance must add, such as a patch without which the program crashes.
    remarks: Mapping[str, str] = field(default_factory=dict, hash=False)
    dialect: DialectName | None = None  # if it declares one
    source: str = ""  # what `-b` takes to load it
    loads_files: bool = False  # it runs a network whole, and not a call for each node
    runs_onnx: bool = False


@dataclass(frozen=True)
class Outcome:
    status: Literal["ran", "skip", "error"]
    outputs: Mapping[str, Array] = field(default_factory=dict)
    reason: str = ""
    slack: Array | None = None  # of an output that was worked back from what a runtime made of it
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict, kw_only=True)  # of outputs not kept
    seconds: float = field(default=0.0, compare=False, kw_only=True)  # that the port took
    # In a graph, the outputs that were skipped or went wrong. One that is in `outputs` too is a stand-in.
    troubles: Mapping[str, "Outcome"] = field(default_factory=dict)
    rows: Sequence[Any] = ()  # of outputs that had to be judged where the port ran, as a module's boxes are
