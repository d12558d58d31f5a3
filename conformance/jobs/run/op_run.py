"""One port's way through one op's cases. They all run in one process and in order, so its state is met."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.jobs.run.pace import Pace
from conformance.spec import Case, Outcome, Port
from conformance.spec.substitutes import Substitutes
from conformance.workers.execution import BackendPool
from conformance.workers.give_up import GiveUp
from conformance.workers.pool import WorkerHung, WorkerLost
from conformance.workers.registry import REFERENCE_BACKEND

TOO_SLOW = "too slow for a case of this size; a longer --timeout runs it"
TOO_LARGE = "out of memory on this big case; --no-skips lifts the limit of 4 GiB"
_SPARE_BYTES = 1 << 32
_OUT_OF_MEMORY = re.compile("MemoryError|can't allocate memory|out of memory|bad_alloc")


@dataclass(frozen=True)
class OpRun:
    pool: BackendPool
    give_up: GiveUp
    pace: Pace | None  # without one, no case is skipped for its size
    spool: Path | None = None

    def with_substitutes(self, cases: Sequence[Case], substitutes: Substitutes) -> list[tuple[Case, Outcome]]:
        """The answers to these cases, then to those that take the place of the ones that it declined."""
        answers = list(self.answers(cases))
        substitutes.accepted(case for case, one in answers if one.status == "ran")
        declined = [case for case, one in answers if one.status == "skip" and not is_beyond_it(one.reason)]
        return answers + list(self.answers(substitutes.of(declined)))

    def answers(self, cases: Sequence[Case]) -> Iterator[tuple[Case, Outcome]]:
        while cases:
            outcomes = self._first_outcomes(cases)
            yield from zip(cases, outcomes, strict=False)
            cases = cases[len(outcomes) :]

    def _first_outcomes(self, cases: Sequence[Case]) -> list[Outcome]:
        first, pace, timeout = cases[0], self.pace, self.pool.timeout
        if reason := self.give_up.refusal(first.op):
            return [Outcome("error", reason=reason)] * len(cases)
        if pace and pace.is_too_slow(first):
            return [Outcome("skip", reason=TOO_SLOW)]
        spare_bytes = 0
        if pace and first.is_big:
            cases, timeout, spare_bytes = [first], pace.excusing_limit(first) or timeout, _SPARE_BYTES
        outcomes, loss = self.pool.run_some([case.call for case in cases], timeout, self.spool, spare_bytes)
        for case, outcome in zip(cases, outcomes, strict=False):
            if outcome.status == "ran":
                self.give_up.answered(case.op)
                if pace:
                    pace.took(case, outcome.seconds)
        if loss:
            outcomes.append(self._lost(cases[len(outcomes)], loss, timeout))
        if spare_bytes and outcomes[0].status == "error" and _OUT_OF_MEMORY.search(outcomes[0].reason):
            return [Outcome("skip", reason=TOO_LARGE)]
        return outcomes

    def _lost(self, case: Case, loss: WorkerLost, timeout: float) -> Outcome:
        is_hung = isinstance(loss, WorkerHung)
        if is_hung and self.pace and self.pace.excusing_limit(case):
            self.pace.took(case, timeout)
            return Outcome("skip", reason=TOO_SLOW)
        self.give_up.lost(case.op, timeout if is_hung else None)
        return Outcome("error", reason=str(loss))


def is_beyond_it(reason: str) -> bool:
    """Whether a case was skipped for its size, and not declined."""
    return reason in (TOO_SLOW, TOO_LARGE)


def is_for(port: Port, case: Case) -> bool:
    """On a generated case, which has no golden, the reference backend would only repeat the reference."""
    return case.op in port.ops and not (case.tier and port.name == REFERENCE_BACKEND)
