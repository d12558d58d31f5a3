"""One pytest session's backends and cases: collecting them, and gathering their verdicts into the reports."""

from collections.abc import Generator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import pytest

from conformance.bounds.profile import parse_profile
from conformance.errors import InputError
from conformance.files import Overwriting
from conformance.jobs.run.gate import conclude
from conformance.jobs.run.op_run import is_for
from conformance.jobs.run.plan import Plan
from conformance.judge.baselines import load_baselines
from conformance.judge.results import EXIT_CODES
from conformance.plugin.items import BackendCases, CaseItem
from conformance.plugin.verdicts import Verdicts, attach
from conformance.report.folder import clear_reports, write_reports
from conformance.spec import Port
from conformance.spec.generated import all_cases
from conformance.spec.registry import load_op_files
from conformance.workers.backend_selection import line_up
from conformance.workers.pool import WorkerSettings
from conformance.workers.registry import require_known

_CUT_SHORT = (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR)


def register(config: pytest.Config) -> None:
    option = config.option
    try:
        plan = Plan(
            backends=option.conformance,
            ops=[Path(path) for path in option.conformance_ops or ()],
            seed=option.conformance_seed,
            suites=[Path(path) for path in option.conformance_cases or ()],
            baselines=[Path(path) for path in option.conformance_baseline or ()],
            profile=parse_profile(option.conformance_profile) if option.conformance_profile else None,
            strict=option.conformance_strict,
            workers=WorkerSettings(jobs=1, show_output=option.capture == "no"),
        )
        is_worker = hasattr(config, "workerinput")
        out = Path(option.conformance_out).resolve() if option.conformance_out and not is_worker else None
        config.pluginmanager.register(Gate(plan, out, option.conformance_force))
    except (InputError, OSError) as error:
        raise pytest.UsageError(f"conformance: {error}") from error


class Gate:
    def __init__(self, plan: Plan, out: Path | None, force: bool) -> None:
        self.plan, self.out = plan, out
        load_op_files(plan.ops)
        self.cases = all_cases(plan.suites, seed=plan.seed)
        self.baselines = load_baselines(plan.baselines, {case.id for case in self.cases})
        require_known(plan.backends)
        self.pools = ExitStack()
        self.verdicts = Verdicts(plan.specs(), self.cases)
        self.summary: list[str] = []
        if out:
            clear_reports(out, Overwriting(force, plan.files()))

    @cached_property
    def backends(self) -> list[Port]:
        """Loaded only where tests are collected: the machine that hands them out may have no GPU."""
        return line_up(self.plan.specs(), self.plan.workers)[0]

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if not isinstance(collector, pytest.Session):
            return report
        try:
            backends = self.backends
        except InputError as error:
            return pytest.CollectReport(report.nodeid, "failed", f"conformance: {error}", None)
        report.result += [
            BackendCases.from_parent(
                collector,
                name=backend.name,
                nodeid=backend.name,
                backend=backend,
                cases=[case for case in self.cases if is_for(backend, case)],
                plan=self.plan,
                baselines=self.baselines,
                pools=self.pools,
            )
            for backend in backends
        ]
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CaseItem) and item.judgement and report.when == "call":
            attach(report, item.case, item.owner.backend, item.judgement)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.verdicts.add(report)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.pools.close()
        judgements = self.verdicts.by_case()
        if not judgements or hasattr(session.config, "workerinput"):
            return
        if session.shouldfail or session.shouldstop or session.exitstatus in _CUT_SHORT:
            self.summary = ["no report: the session stopped early"] if self.out else []
            return
        try:
            results = conclude(
                self.plan, self.verdicts.backends(), judgements, self.cases, self.baselines, notes=[]
            )
            self.summary = [*results.warnings, *self.verdicts.disagreements()]
            if self.out:
                write_reports(results, self.out)
                self.summary.append(f"report: {self.out / 'report.html'}")
            self.summary += [claim.sentence for claim in results.claims]
            session.exitstatus = session.exitstatus or EXIT_CODES[results.verdict]
        except InputError as error:
            self.summary = [str(error)]
            session.exitstatus = session.exitstatus or pytest.ExitCode.NO_TESTS_COLLECTED
        except OSError as error:
            self.summary = [f"no report: {error}"]
            session.exitstatus = pytest.ExitCode.INTERRUPTED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for line in self.summary:
            terminalreporter.write_line(f"conformance: {line}")
