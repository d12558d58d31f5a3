"""Running a port again after the gate, to ask it more about its failures."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from conformance.jobs.run.plan import Plan
from conformance.judge.causes.diagnose import Answer, observe_call
from conformance.judge.causes.observations import CallObservation
from conformance.judge.judge import judge
from conformance.judge.results import Row
from conformance.spec import Call, Case, Outcome, Port
from conformance.workers.execution import BackendPool, backend_pool


@dataclass
class LivePort:
    """One process with the port loaded."""

    port: Port
    pool: BackendPool
    strict: bool
    _is_lost: bool = False

    def passes(self, case: Case) -> bool:
        outcome = self.pool.run(case.call)
        rows = self._rows(case.call(), outcome)
        return outcome.status == "ran" and not any(row.is_failure for row in rows)

    def observe(self, case: Case) -> CallObservation | None:
        """For a case that is in no suite, and so may be one that the reference refuses."""
        if self._is_lost:
            return None
        outcome = self.pool.run(case.call)
        self._is_lost = outcome.status == "error" and not is_exception(outcome)  # a crash or a hang
        with suppress(Exception):
            call = case.call()
            rows = self._rows(call, outcome) if outcome.status == "ran" else []
            wrong = [row.output for row in rows if row.wrong or row.status == "error"]
            if wrong or any(row.decisive for row in rows):
                return observe_call(
                    Answer(case.op, case.call, outcome.outputs, wrong, case), self.port.profile
                )
        return None

    def _rows(self, call: Call, outcome: Outcome) -> list[Row]:
        return [row for row, _ in judge("", call, self.port, outcome, strict=self.strict)]


@contextmanager
def started(port: Port, plan: Plan, after: Sequence[Case] = ()) -> Iterator[LivePort]:
    """A fresh process, which has run just those cases."""
    with backend_pool(plan.spec(port.source), replace(plan.workers, jobs=1, show_output=False)) as pool:
        for _ in pool.run_all([case.call for case in after]):
            pass
        yield LivePort(port, pool, plan.strict)


def is_exception(outcome: Outcome) -> bool:
    kind, colon, _ = outcome.reason.partition(":")
    return outcome.status == "error" and bool(colon) and kind.isidentifier()
