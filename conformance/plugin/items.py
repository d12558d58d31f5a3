"""A backend's cases as pytest's test items."""

import time
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

import pytest

from conformance.errors import ConformanceWarning, InputError
from conformance.frameworks.goldens import built_in_references
from conformance.jobs.run.comparisons import Judgement, judge_case
from conformance.jobs.run.explain import Diagnoses, add_diagnoses, answered, inquiries
from conformance.jobs.run.gate import conclude
from conformance.jobs.run.live_port import started
from conformance.jobs.run.op_run import OpRun
from conformance.jobs.run.pace import Pace
from conformance.jobs.run.plan import Plan
from conformance.judge.baselines import Known
from conformance.judge.results import REFERENCE, Row
from conformance.report.summary import detail_lines
from conformance.spec import Case, Outcome, Port
from conformance.workers.execution import BackendPool, backend_pool
from conformance.workers.give_up import GiveUp
from conformance.workers.registry import REFERENCE_BACKEND


class BackendCases(pytest.Collector):
    def __init__(
        self,
        *,
        backend: Port,
        cases: Sequence[Case],
        plan: Plan,
        baselines: Sequence[Known],
        pools: ExitStack,
        **node: Any,
    ) -> None:
        super().__init__(**node)
        self.backend, self.cases, self.plan = backend, cases, plan
        self.baselines, self._pools = baselines, pools
        self._diagnoses: dict[str, Diagnoses] = {}  # by op
        self._paces = defaultdict[str, Pace](lambda: Pace(plan.workers.timeout))  # by op

    def collect(self) -> Iterator["CaseItem"]:
        return (CaseItem.from_parent(self, name=case.id, case=case, owner=self) for case in self.cases)

    def judge(self, case: Case) -> Judgement:
        outcome = None if self.backend.name == REFERENCE_BACKEND else self._answer(case)
        judgement = self._judged(case, outcome)
        for alone in inquiries([(case, [(self.backend, outcome)])], {case.id: judgement}, self.baselines):
            if case.op not in self._diagnoses:
                self._diagnoses[case.op] = self._diagnoses_of(case.op)
            found = self._diagnoses[case.op]
            found = found if case.id in found else answered(alone, self.plan)
            add_diagnoses(judgement, self.backend, found.get(case.id, {}))
        return judgement

    def _judged(self, case: Case, outcome: Outcome | None) -> Judgement:
        return judge_case(case, [(self.backend, outcome)], built_in_references(), strict=self.plan.strict)

    def _diagnoses_of(self, op: str) -> Diagnoses:
        """A cause is judged by all of an op's cases, so at its first failure those run in advance."""
        items = (item for item in self.session.items if isinstance(item, CaseItem) and item.owner is self)
        cases = [item.case for item in items if item.case.op == op]
        timeout = self.plan.workers.timeout
        deadline = time.monotonic() + timeout
        with started(self.backend, self.plan) as live:
            answers = OpRun(live.pool, GiveUp(), Pace(timeout)).answers(cases)
            outcomes = dict(takewhile(lambda _: time.monotonic() < deadline, answers))
        work = [(case, [(self.backend, outcome)]) for case, outcome in outcomes.items()]
        judgements = {case.id: self._judged(case, outcome) for case, outcome in outcomes.items()}
        return next((answered(one, self.plan) for one in inquiries(work, judgements, self.baselines)), {})

    def with_baselines(self, case: Case, judgement: Judgement) -> Sequence[Row]:
        known = [one for one in self.baselines if case.id in one.case_ids]
        return conclude(self.plan, [self.backend], {case.id: judgement}, [case], known, notes=[]).rows

    def _answer(self, case: Case) -> Outcome:
        """An item stands alone, so none is given up on, and none is replaced by a substitute."""
        _, outcome = next(OpRun(self._pool, GiveUp(), self._paces[case.op]).answers([case]))
        return outcome

    @cached_property
    def _pool(self) -> BackendPool:
        return self._pools.enter_context(backend_pool(self.plan.spec(self.backend.source), self.plan.workers))


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, owner: BackendCases, **node: Any) -> None:
        super().__init__(**node)
        self.case, self.owner = case, owner
        self.judgement: Judgement | None = None

    def runtest(self) -> None:
        try:
            self.judgement = self.owner.judge(self.case)
        except InputError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if all(row.status == "skip" for row in self.judgement.rows):
            pytest.skip(self.judgement.rows[0].diagnosis if self.judgement.rows else "it has no golden")
        rows = self.owner.with_baselines(self.case, self.judgement)
        if failures := [row for row in rows if row.is_failure]:
            pytest.fail(_explain(failures), pytrace=False)
        own = [row for row in rows if row.backend != REFERENCE]
        if known := [row for row in own if row.status == "known"]:
            pytest.xfail(known[0].diagnosis)
        if own and all(row.status == "unspecified" for row in own):
            pytest.skip("every element is unspecified, or has a vacuous bound")
        for warning in filter(None, (row.warning for row in own)):
            warnings.warn(warning, ConformanceWarning, stacklevel=1)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path / self.owner.backend.name, 0, self.name


def _explain(failures: Sequence[Row]) -> str:
    shown = [row for row in failures if row.against == REFERENCE] or failures
    return "\n".join(
        "\n  ".join([f"`{row.output or row.op}` against {row.against}", *detail_lines(row)]) for row in shown
    )
