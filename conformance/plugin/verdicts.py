"""Verdicts on their way from test items to the one report, across pytest-xdist's workers too."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import msgspec
import pytest

from conformance.workers.backend import BackendSpec
from conformance.workers.execution import BackendInfo
from conformance.bounds import FLOAT32
from conformance.bounds.profile import parse_profile
from conformance.judge.compare import Heading
from conformance.jobs.run.comparisons import Judgement
from conformance.spec.case import Case

# pytest-xdist sends a test report's extra attributes along with it.
_CARRIED = "conformance_judgement"


@dataclass(frozen=True, order=True)
class _Build:
    """A backend as one worker found it."""

    version: str
    device: str
    profile: str
    remarks: tuple[tuple[str, str], ...]
    promised: tuple[str, ...] = ()


def attach(report: pytest.TestReport, case: Case, backend: BackendInfo, judgement: Judgement) -> None:
    remarks, promised = tuple(sorted(backend.remarks.items())), tuple(sorted(backend.promised))
    build = _Build(backend.version, backend.device, backend.profile.name, remarks, promised)
    setattr(report, _CARRIED, json.dumps([case.id, backend.name, asdict(build), asdict(judgement)]))


class Verdicts:
    def __init__(self, specs: Sequence[BackendSpec], cases: Sequence[Case]) -> None:
        self._specs = {spec.name: spec for spec in specs}
        self._cases = {case.id: case for case in cases}
        self._judgements: dict[tuple[str, str], Judgement] = {}  # by case and backend
        self._builds: dict[str, set[_Build]] = defaultdict(set)

    def add(self, report: pytest.TestReport) -> None:
        backend, _, case = report.nodeid.partition("::")
        if carried := getattr(report, _CARRIED, None):
            case, backend, build, judgement = msgspec.convert(
                json.loads(carried), tuple[str, str, _Build, Judgement]
            )
            self._builds[backend].add(build)
            self._judgements[case, backend] = judgement
        elif report.failed and backend in self._specs and case in self._cases:
            # Its worker died, or it could not be drawn. Left out, it would let the report conform.
            cause = report.longreprtext.strip().rpartition("\n")[2]
            row = Heading(case, self._cases[case].op, backend).row("error", cause)
            self._judgements.setdefault((case, backend), Judgement([row]))

    def backends(self) -> list[BackendInfo]:
        found = []
        for name, spec in self._specs.items():
            build = min(self._builds[name], default=_Build("", "", FLOAT32.name, ()))
            profile = parse_profile(build.profile)
            found.append(
                BackendInfo(
                    spec,
                    frozenset(),
                    build.version,
                    build.device,
                    profile,
                    dict(build.remarks),
                    frozenset(build.promised),
                )
            )
        return found

    def disagreements(self) -> Iterator[str]:
        for name, builds in self._builds.items():
            if len(builds) > 1:
                seen = "; ".join(f"{one.version} on {one.device}" for one in sorted(builds))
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
                    whole.goldens |= one.goldens
                    whole.lacks_golden = whole.lacks_golden or one.lacks_golden
        return merged
