"""Verdicts on their way from test items to the one report, across pytest-xdist's workers too."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

import msgspec
import pytest

from conformance.jobs.run.comparisons import Judgement
from conformance.judge.compare import Heading
from conformance.spec import Case, Port
from conformance.workers.backend import BackendSpec

# pytest-xdist sends a test report's extra attributes along with it.
_CARRIED = "conformance_judgement"
_BUILD = attrgetter("version", "device")


def attach(report: pytest.TestReport, case: Case, port: Port, judgement: Judgement) -> None:
    carried = case.id, replace(port, ops=frozenset()), judgement
    setattr(report, _CARRIED, json.dumps(msgspec.to_builtins(carried)))


class Verdicts:
    def __init__(self, specs: Sequence[BackendSpec], cases: Sequence[Case]) -> None:
        self._specs = {spec.name: spec for spec in specs}
        self._cases = {case.id: case for case in cases}
        self._judgements: dict[tuple[str, str], Judgement] = {}  # by case and backend
        self._builds: dict[str, set[Port]] = defaultdict(set)  # a backend as each worker found it

    def add(self, report: pytest.TestReport) -> None:
        backend, _, case = report.nodeid.partition("::")
        if carried := getattr(report, _CARRIED, None):
            case, port, judgement = msgspec.convert(json.loads(carried), tuple[str, Port, Judgement])
            self._builds[port.name].add(port)
            self._judgements[case, port.name] = judgement
        elif report.failed and backend in self._specs and case in self._cases:
            # Its worker died, or it could not be drawn. Left out, it would let the report conform.
            cause = report.longreprtext.strip().rpartition("\n")[2]
            row = Heading(case, self._cases[case].op, backend).row("error", cause)
            self._judgements.setdefault((case, backend), Judgement([row]))

    def backends(self) -> list[Port]:
        return [
            min(self._builds[name], key=_BUILD, default=Port(name, source=spec.source))
            for name, spec in self._specs.items()
        ]

    def disagreements(self) -> Iterator[str]:
        for name, builds in self._builds.items():
            if len(builds) > 1:
                seen = "; ".join(f"{one.version} on {one.device}" for one in sorted(builds, key=_BUILD))
                yield f"the workers differ in {name} ({seen}); the report goes by the first"

    def by_case(self) -> dict[str, Judgement]:
        """In the suites' order, whatever order the tests ran in."""
        merged: dict[str, Judgement] = {}
        for case in self._cases:
            for backend in self._specs:
                if one := self._judgements.get((case, backend)):
                    whole = merged.setdefault(case, Judgement())
                    # Every backend's item checks the reference against the goldens; keep that once.
                    seen = {(row.backend, row.against, row.output) for row in whole.rows}
                    whole.rows += [
                        row for row in one.rows if (row.backend, row.against, row.output) not in seen
                    ]
                    whole.goldens += one.goldens
                    whole.lacks_golden = whole.lacks_golden or one.lacks_golden
        return merged
