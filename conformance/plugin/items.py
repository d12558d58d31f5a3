"""A backend's cases as pytest's test items."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from conformance.errors import ConformanceWarning, InputError
from conformance.frameworks.goldens import built_in_references
from conformance.jobs.run.comparisons import Judgement, judge_case
from conformance.jobs.run.explain import explain_failures
from conformance.jobs.run.gate import conclude
from conformance.jobs.run.plan import Plan
from conformance.judge.baselines import Known
from conformance.judge.results import REFERENCE, Row
from conformance.report.summary import detail_lines
from conformance.spec import Case, Port
from conformance.workers.execution import BackendPool, backend_pool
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

    def collect(self) -> Iterator["CaseItem"]:
        return (CaseItem.from_parent(self, name=case.id, case=case, owner=self) for case in self.cases)

    def judge(self, case: Case) -> Judgement:
        backend = self.backend
        outcome = None if backend.name == REFERENCE_BACKEND else self._pool.run(case.call)
        outcomes = [(backend, outcome)]
        judgement = judge_case(case, outcomes, built_in_references(), strict=self.plan.strict)
        explain_failures([(case, outcomes)], {case.id: judgement}, self.baselines)
        return judgement

    def with_baselines(self, case: Case, judgement: Judgement) -> Sequence[Row]:
        known = [one for one in self.baselines if case.id in one.case_ids]
        return conclude(self.plan, [self.backend], {case.id: judgement}, [case], known, notes=[]).rows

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
