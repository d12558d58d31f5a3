"""All the comparisons of one case: ports and goldens against the reference, and against each other."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from conformance.bounds import FLOAT32, Expected
from conformance.frameworks.goldens import goldens_of
from conformance.graph.expectations import allowing_slack
from conformance.judge.compare import Heading, agreement, verdict, without
from conformance.judge.judge import judge
from conformance.judge.measure import wrong_elements
from conformance.judge.results import REFERENCE, Row
from conformance.spec import Call, Case, Outcome, Port

# What each port made of a case. None for the reference backend, whose outputs the judge has anyway.
Outcomes = Sequence[tuple[Port, Outcome | None]]


@dataclass
class Judgement:
    rows: list[Row] = field(default_factory=list)
    goldens: list[Port] = field(default_factory=list)  # those that the case has
    lacks_golden: str = ""  # why upstream has no output for the case


@dataclass(frozen=True)
class _Judged:
    name: str
    outcome: Outcome
    expected: Mapping[str, Expected]  # from the inputs alone, which is what two ports have in common
    comparable: Sequence[str]  # the outputs
    wrong: Sequence[str] = ()


def judge_case(case: Case, outcomes: Outcomes, references: Path, *, strict: bool = False) -> Judgement:
    call = case.call()
    judgement, ports = Judgement(), []
    for port, answer in outcomes:
        judged, rows = _judged(
            case, call, port, answer, strict, alone=len(outcomes) == 1 and not case.has_golden
        )
        judgement.rows += rows
        ports.append(judged)
    if not any(one.outcome.status == "ran" for one in ports):
        return judgement
    for golden, outcome in goldens_of(case, call, references):
        if outcome.status == "skip":
            judgement.lacks_golden = outcome.reason
            continue
        judgement.goldens += [golden] if golden.version else []
        # Most goldens also pass as plain float32, which spares a reference under their own, wider profile.
        for profile in dict.fromkeys([FLOAT32, golden.profile]):
            recorded, rows = _judged(case, call, replace(golden, profile=profile), outcome, strict)
            if all(row.status == "pass" and not (row.warning or row.unspecified) for row in rows):
                break
        judgement.rows += [replace(row, backend=REFERENCE, against=golden.name) for row in rows]
        for one in ports:
            judgement.rows += _against_golden(case, one, recorded)
    for earlier, later in itertools.combinations(ports, 2):
        judgement.rows += _against_each_other(case, earlier, later)
    return judgement


def _judged(
    case: Case, call: Call, port: Port, outcome: Outcome | None, strict: bool, alone: bool = False
) -> tuple[_Judged, list[Row]]:
    if outcome is None:
        right = call.expect(port.profile)
        rounded = Outcome("ran", {name: one.rounded() for name, one in right.items()})
        return _Judged(port.name, rounded, right, list(right)), []
    rows = own = [row for row, _ in judge(case.id, call, port, outcome, strict=strict)]
    if outcome.status != "ran" or alone:
        return _Judged(port.name, outcome, {}, []), rows
    if call.op.graph:  # after a wrong node, the rest differ from any other run's through no fault of theirs
        own = rows[: next((place + 1 for place, row in enumerate(rows) if row.is_failure), None)]
    expected = allowing_slack(call.expect(port.profile), outcome)
    comparable = [row.output for row in own if row.status != "error" and row.output in expected]
    return _Judged(port.name, outcome, expected, comparable, [row.output for row in own if row.wrong]), rows


def _against_golden(case: Case, port: _Judged, golden: _Judged) -> Iterator[Row]:
    for output in (name for name in port.comparable if name in golden.comparable):
        actual, recorded = port.outcome.outputs[output], golden.outcome.outputs[output]
        expected = agreement(port.expected[output], recorded, golden.expected[output])
        if output in golden.wrong:
            # A defect of upstream stays with its golden's own row; a correct port does not inherit it.
            defects = wrong_elements(recorded, golden.expected[output])
            if defects.all():
                continue
            actual, expected = without(defects, actual, expected)
        yield verdict(Heading(case.id, case.op, port.name, golden.name, output), actual, expected)


def _against_each_other(case: Case, earlier: _Judged, later: _Judged) -> Iterator[Row]:
    for output in (name for name in earlier.comparable if name in later.comparable):
        # The row belongs to the one that the reference finds wrong, so a right backend is never blamed.
        blamed = output in earlier.wrong and output not in later.wrong
        subject, other = (earlier, later) if blamed else (later, earlier)
        expected = agreement(subject.expected[output], other.outcome.outputs[output], other.expected[output])
        heading = Heading(case.id, case.op, subject.name, other.name, output)
        yield verdict(heading, subject.outcome.outputs[output], expected)
