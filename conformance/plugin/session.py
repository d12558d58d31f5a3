"""One pytest session's backends and cases: collecting them, and gathering their verdicts into the reports."""

import json
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import msgspec
import pytest

from conformance.backends.workers import WorkerSettings
from conformance.bounds.profile import parse_profile
from conformance.errors import InputError
from conformance.gate.baseline import load_baselines
from conformance.gate.judge import Judgement
from conformance.gate.lineup import line_up
from conformance.gate.plan import Plan
from conformance.gate.run import conclude
from conformance.generate.suite import load_cases
from conformance.plugin.items import BackendCases, CaseItem
from conformance.report import clear_reports, write_reports

# Test reports carry their judgement in this attribute, which pytest-xdist sends on from its workers.
_CARRIED = "conformance_judgement"


def register(config: pytest.Config) -> None:
    option = config.option
    try:
        plan = Plan(
            backends=option.conformance,
            seed=option.conformance_seed,
            suites=[Path(path) for path in option.conformance_cases or ()],
            baselines=[Path(path) for path in option.conformance_baseline or ()],
            profile=parse_profile(option.conformance_profile) if option.conformance_profile else None,
            strict=option.conformance_strict,
            workers=WorkerSettings(jobs=1, show_output=option.capture == "no"),
        )
        is_worker = hasattr(config, "workerinput")
        out = Path(option.conformance_out).resolve() if option.conformance_out and not is_worker else None
        config.pluginmanager.register(Gate(plan, out))
    except (InputError, OSError) as error:
        raise pytest.UsageError(f"conformance: {error}") from error


class Gate:
    def __init__(self, plan: Plan, out: Path | None) -> None:
        self.plan, self.out = plan, out
        self.cases = load_cases(plan.suites, seed=plan.seed)
        self.baselines = load_baselines(plan.baselines, {case.id for case in self.cases})
        self.backends, _ = line_up(plan.specs(), plan.workers)
        self.pools = ExitStack()
        self.judgements: dict[tuple[str, str], Judgement] = {}  # by case and backend
        self.summary: list[str] = []
        if out:
            clear_reports(out)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            report.result += [
                BackendCases.from_parent(
                    collector,
                    name=backend.name,
                    nodeid=backend.name,
                    backend=backend,
                    cases=[case for case in self.cases if case.op in backend.ops],
                    plan=self.plan,
                    baselines=self.baselines,
                    pools=self.pools,
                )
                for backend in self.backends
            ]
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CaseItem) and item.judgement and report.when == "call":
            setattr(
                report, _CARRIED, json.dumps([item.case.id, item.owner.backend.name, asdict(item.judgement)])
            )
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if carried := getattr(report, _CARRIED, None):
            case, backend, judgement = json.loads(carried)
            self.judgements[case, backend] = msgspec.convert(judgement, Judgement)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.pools.close()
        if not self.judgements or hasattr(session.config, "workerinput"):
            return
        try:
            results = conclude(self.plan, self.backends, self._by_case(), self.baselines, notes=[])
        except InputError as error:
            self.summary = [str(error)]
            session.exitstatus = session.exitstatus or pytest.ExitCode.NO_TESTS_COLLECTED
            return
        self.summary = list(results.warnings)
        if self.out:
            write_reports(results, self.out)
            self.summary.append(f"report: {self.out / 'report.html'}")

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for line in self.summary:
            terminalreporter.write_line(f"conformance: {line}")

    def _by_case(self) -> dict[str, Judgement]:
        """In the suites' order, whatever order the tests ran in."""
        merged: dict[str, Judgement] = {}
        for case in self.cases:
            for backend in self.backends:
                if one := self.judgements.get((case.id, backend.name)):
                    whole = merged.setdefault(case.id, Judgement())
                    # Every backend's item checks the reference against the goldens; keep that once.
                    seen = {(row.backend, row.against, row.output) for row in whole.rows}
                    whole.rows += [
                        row for row in one.rows if (row.backend, row.against, row.output) not in seen
                    ]
                    whole.goldens |= one.goldens
                    whole.lacks_golden = whole.lacks_golden or one.lacks_golden
        return merged
