"""Running cases and judging them at the same time, so that only a few large outputs exist at once.

There is a thread for each job, which keeps one worker process busy. The first runs the backends, an op at a
time, and judges when the others fall behind. The others judge, and take ops too once they have waited long.
"""

import itertools
import queue
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path

from conformance.errors import InputError
from conformance.frameworks.goldens import built_in_references
from conformance.jobs.run.comparisons import Judgement, Outcomes, judge_case
from conformance.jobs.run.explain import Work
from conformance.jobs.run.op_run import OpRun, is_for
from conformance.jobs.run.pace import Pace
from conformance.jobs.run.plan import Plan
from conformance.progress import Progress
from conformance.spec import Case, Outcome, Port
from conformance.spec.substitutes import Substitutes
from conformance.workers.execution import CALLS_PER_TASK, BackendPool, backend_pool
from conformance.workers.give_up import GiveUp
from conformance.workers.journal import without_spooled
from conformance.workers.lifetime import uninterrupted
from conformance.workers.pool import WorkerLost, Workers, workers
from conformance.workers.registry import REFERENCE_BACKEND
from conformance.workers.resources import keep_freed_memory

_POLL_SECONDS = 0.02
_IDLE_SECONDS = 2  # about what loading the backends once more takes
_BACKLOG_PER_JOB = 4

_Place = tuple[int, int]  # the op's, and the batch's among that op's


def run_and_judge(
    cases: Sequence[Case], backends: Mapping[Port, BackendPool], plan: Plan, spool: Path, progress: Progress
) -> tuple[Work, dict[str, Judgement]]:
    """Each op's cases in the order that they ran. Large outputs stay in `spool`, and only if they fail."""
    # The workers end first, and with them whatever a thread is waiting for.
    with ThreadPoolExecutor(plan.workers.jobs) as threads, ExitStack() as stack:
        pipeline = _Pipeline(
            cases, backends, plan, spool, stack.enter_context(workers(plan.workers)), progress
        )
        stack.callback(pipeline.stop)
        with uninterrupted():  # the threads, and the workers that they start, inherit this
            lanes = [threads.submit(pipeline.lane, first=job == 0) for job in range(plan.workers.jobs)]
        for lane in as_completed(lanes):
            lane.result()
    judged = [pair for _, batch in sorted(pipeline.judged.items()) for pair in batch]
    judgements: dict[str, Judgement] = {}
    for (case, _), judgement in judged:
        if (earlier := judgements.setdefault(case.id, judgement)) is not judgement:
            earlier.rows += judgement.rows  # a substitute, which two ports met at different times
    return [work for work, _ in judged], judgements


def judge_in_worker(judges: Workers, batch: Work, plan: Plan) -> list[Judgement]:
    references = plan.references or built_in_references()
    try:
        return judges.result(judges.submit(_judge_batch, batch, references, plan.strict, timeout=None))
    except WorkerLost as error:
        raise InputError(f"the worker comparing {batch[0][0].id} and its neighbours {error}") from error


def _judge_batch(batch: Work, references: Path, strict: bool) -> list[Judgement]:
    keep_freed_memory()
    return [judge_case(case, outcomes, references, strict=strict) for case, outcomes in batch]


def batches(cases: Sequence[Case]) -> Iterator[Sequence[Case]]:
    for is_big, group in itertools.groupby(cases, key=lambda case: case.is_big):
        alike, size = list(group), 1 if is_big else CALLS_PER_TASK
        yield from (alike[start : start + size] for start in range(0, len(alike), size))


class _Pipeline:
    def __init__(
        self,
        cases: Sequence[Case],
        backends: Mapping[Port, BackendPool],
        plan: Plan,
        spool: Path,
        judges: Workers,
        progress: Progress,
    ) -> None:
        by_op: dict[str, list[Case]] = {}
        for case in cases:
            by_op.setdefault(case.op, []).append(case)
        self._ops = deque(enumerate(by_op.values()))
        self._ops_left, self._total, self._done = len(by_op), len(cases), 0
        self._backends, self._plan, self._spool, self._judges = backends, plan, spool, judges
        self._give_ups = {port: GiveUp() for port in backends}
        self._backlog: queue.Queue[tuple[_Place, Work]] = queue.Queue()
        self._progress, self._lock = progress, threading.Lock()
        self._more_pools, self._stopped = ExitStack(), False
        self.judged: dict[_Place, list[tuple[tuple[Case, Outcomes], Judgement]]] = {}

    def lane(self, *, first: bool) -> None:
        if first:
            self._run_ops(self._backends)
        idle = 0.0
        while not self._stopped and (self._ops_left or not self._backlog.empty()):
            idle = max(idle - _POLL_SECONDS, 0) if self._judge_one() else idle + _POLL_SECONDS
            # A backend that hangs or crashes stays in one process, so that it is given up at the same case.
            if (
                idle > _IDLE_SECONDS
                and self._ops
                and all(one.is_untroubled for one in self._give_ups.values())
            ):
                self._run_ops({port: self._another_pool(port) for port in self._backends})

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._more_pools.close()
        for pool in self._backends.values():
            pool.stop()

    def _another_pool(self, port: Port) -> BackendPool:
        with self._lock:
            if self._stopped or port.name == REFERENCE_BACKEND:
                return self._backends[port]
            return self._more_pools.enter_context(
                backend_pool(self._plan.spec(port.source), self._plan.workers)
            )

    def _run_ops(self, pools: Mapping[Port, BackendPool]) -> None:
        while taken := self._next_op():
            place, cases = taken
            for number, batch in enumerate(self._answered(cases, pools)):
                self._backlog.put(((place, number), batch))
                if self._backlog.qsize() > _BACKLOG_PER_JOB * self._plan.workers.jobs:
                    self._judge_one()
            with self._lock:
                self._ops_left -= 1

    def _next_op(self) -> tuple[int, list[Case]] | None:
        with self._lock:
            return self._ops.popleft() if self._ops and not self._stopped else None

    def _answered(self, cases: list[Case], pools: Mapping[Port, BackendPool]) -> Iterator[Work]:
        ports = [port for port in pools if cases[0].op in port.ops]
        paces = {port: Pace(pools[port].timeout) for port in ports if not self._plan.no_skips}
        runs = {
            port: OpRun(pools[port], self._give_ups[port], paces.get(port), self._spool) for port in ports
        }
        substitutes = {port: Substitutes(cases) for port in ports}
        for batch in batches(cases):
            work: dict[str, tuple[Case, list[tuple[Port, Outcome | None]]]] = {
                one.id: (one, []) for one in batch
            }
            for port, run in runs.items():
                answers: Sequence[tuple[Case, Outcome | None]] = (
                    [(case, None) for case in batch if is_for(port, case)]
                    if port.name == REFERENCE_BACKEND
                    else run.with_substitutes(batch, substitutes[port])
                )
                for case, outcome in answers:
                    work.setdefault(case.id, (case, []))[1].append((port, outcome))
                if self._stopped:
                    return
            self._done += len(batch)
            self._progress("running and comparing", self._done, self._total)
            if answered := [pair for pair in work.values() if pair[1]]:
                yield answered

    def _judge_one(self) -> bool:
        try:
            place, batch = self._backlog.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            return False
        judgements = judge_in_worker(self._judges, batch, self._plan)
        self.judged[place] = [
            ((case, _kept(outcomes, judgement)), judgement)
            for (case, outcomes), judgement in zip(batch, judgements, strict=True)
        ]
        return True


def _kept(outcomes: Outcomes, judgement: Judgement) -> Outcomes:
    failing = {row.backend for row in judgement.rows if row.is_failure}
    return [(port, one if port.name in failing else one and without_spooled(one)) for port, one in outcomes]
