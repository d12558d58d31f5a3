"""Running a backend on cases whose expectations are computed once, and saying how it fails."""

import signal
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from benchmarks.mutation.crossing import Crossed
from conformance.judge.judge import judge
from conformance.spec.case import Case
from conformance.spec.port import Outcome, Port
from conformance.workers.backend import Backend, BackendSpec
from conformance.workers.execution import attempt

Fate = Literal["wrong", "raised", "survived", "unshown"]
CPU_SECONDS = 2  # for one case; the signal ends the process
SPEC = BackendSpec("mutant")


class Probe:
    """A case, with what the unchanged backend made of it."""

    def __init__(self, case: Case, backend: Backend) -> None:
        self.case, self.call = case, case.call()
        start = time.process_time()
        self.original = attempt(backend, SPEC, self.call)
        self.cost = time.process_time() - start
        self.kills = 0
        self.is_spare = isinstance(case, Crossed)

    @cached_property
    def expected(self):
        return self.call.expect()

    @cached_property
    def is_fair(self) -> bool:
        """A case that the unchanged code fails would catch every mutant."""
        return self.fate(self.original) == "survived"

    def fate(self, outcome: Outcome) -> Fate:
        """The gate's verdict. A new skip, or a wrong shape or type, is as loud as an exception."""
        if outcome.status != "ran":
            return "raised"
        statuses = {row.status for row, _ in judge(self.case.id, self.call, Port(SPEC.name), outcome)}
        return "raised" if "error" in statuses else "wrong" if "fail" in statuses else "survived"


@dataclass(frozen=True)
class Result:
    fate: Fate
    case: str = ""  # that caught it; for a survivor, a crossed case that would


def first_failure(backend: Backend, probes: Iterable[Probe]) -> Result:
    """Try the cheapest and most lethal cases first."""
    for probe in sorted(probes, key=lambda probe: (probe.is_spare, probe.cost / (1 + probe.kills) ** 2)):
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        outcome = attempt(backend, SPEC, probe.call)
        signal.setitimer(signal.ITIMER_PROF, 0)
        if _bits(outcome) == _bits(probe.original):
            continue
        if (fate := probe.fate(outcome)) != "survived" and probe.is_fair:
            probe.kills += 1
            return Result("survived" if probe.is_spare else fate, probe.case.id)
    return Result("survived")


def _bits(outcome: Outcome) -> list[tuple]:
    return [(name, array.dtype, array.shape, array.tobytes()) for name, array in outcome.outputs.items()]
