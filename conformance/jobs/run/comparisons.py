"""All the comparisons of one case: backends and goldens against the reference, and against each other."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np

from conformance.workers.execution import Outcome
from conformance.workers.registry import REFERENCE_BACKEND
from conformance.bounds import FLOAT32, Expected, Profile
from conformance.bounds.profile import parse_profile
from conformance.judge.measure import wrong_elements
from conformance.judge.results import REFERENCE, Participant, Row
from conformance.judge.compare import Heading, agreement, verdict, verdicts, without
from conformance.spec.case import Case
from conformance.frameworks.goldens import goldens_of
from conformance.frameworks.darknet.ops.network import NETWORK
from conformance.spec import Call


@dataclass(frozen=True)
class Entrant:
    """A backend or a golden, with what it made of the case."""

    name: str
    profile: Profile
    outcome: Outcome | None  # None for the reference backend, whose outputs the judge has anyway


@dataclass
class Judgement:
    rows: list[Row] = field(default_factory=list)
    goldens: dict[str, Participant] = field(default_factory=dict)  # those that the case has, by label
    lacks_golden: str = ""  # why upstream has no output for the case


@dataclass(frozen=True)
class _Judged:
    name: str
    outcome: Outcome
    expected: Mapping[str, Expected]  # from the inputs alone, which is what two entrants have in common
    rows: Mapping[str, Row]  # against the reference, by output

    def is_wrong(self, output: str) -> bool:
        return self.rows[output].status == "fail"

    def is_comparable(self, output: str) -> bool:
        is_usable = output in self.rows and output in self.expected and self.rows[output].status != "error"
        return is_usable and not self._follows_a_wrong_layer(output)

    def _follows_a_wrong_layer(self, output: str) -> bool:
        """Such a layer differs from any other run's through no fault of its own."""
        return self.rows[output].op == NETWORK and any(
            row.is_failure and int(earlier) < int(output) for earlier, row in self.rows.items()
        )


def judge_case(case: Case, backends: Sequence[Entrant], references: Path) -> Judgement:
    call = case.call()
    expect = cache(call.expect)
    judgement = Judgement()

    def judged(entrant: Entrant) -> _Judged:
        if entrant.outcome and entrant.outcome.status != "ran":
            row = Heading(case.id, case.op, entrant.name).row(entrant.outcome.status, entrant.outcome.reason)
            return _Judged(entrant.name, entrant.outcome, {}, {"": row})
        expected: Mapping[str, Expected] = expect(entrant.profile)
        if entrant.outcome:
            expected = entrant.outcome.allowed(expected)
        outcome = entrant.outcome or Outcome("ran", {name: one.rounded() for name, one in expected.items()})
        return _Judged(
            entrant.name, outcome, expected, _against_reference(case, call, entrant, outcome, expected)
        )

    entrants = [judged(backend) for backend in backends]
    for entrant in entrants:
        if entrant.name != REFERENCE_BACKEND:
            judgement.rows += entrant.rows.values()
    if not any(entrant.outcome.status == "ran" for entrant in entrants):
        return judgement

    for golden in goldens_of(case, call, references):
        label, provenance = golden.source.label, golden.provenance
        if golden.outcome.status == "skip":
            judgement.lacks_golden = golden.outcome.reason
            continue
        if provenance:
            judgement.goldens[label] = Participant(
                label, provenance.version, provenance.device, provenance.profile
            )
        recorded = judged(
            Entrant(label, parse_profile(provenance.profile) if provenance else FLOAT32, golden.outcome)
        )
        judgement.rows += (replace(row, backend=REFERENCE, against=label) for row in recorded.rows.values())
        for entrant in entrants:
            judgement.rows += _against_golden(case, entrant, recorded)

    for earlier, later in itertools.combinations(entrants, 2):
        judgement.rows += _against_each_other(case, earlier, later)
    return judgement


def _against_reference(
    case: Case, call: Call, entrant: Entrant, outcome: Outcome, expected: Mapping[str, Expected]
) -> dict[str, Row]:
    heading = Heading(case.id, case.op, entrant.name)
    if entrant.outcome is None:
        return {output: replace(heading, output=output).row("pass", "") for output in expected}
    if call.op.expect_given:
        expected = call.expect(entrant.profile, outcome.outputs)
    return verdicts(heading, outcome.outputs, expected)


def _against_golden(case: Case, entrant: _Judged, golden: _Judged) -> Iterator[Row]:
    for output in _common_outputs(entrant, golden):
        actual, recorded = entrant.outcome.outputs[output], golden.outcome.outputs[output]
        expected = agreement(entrant.expected[output], recorded, golden.expected[output])
        if golden.is_wrong(output):
            # A defect of upstream stays with its golden's own row; a correct port does not inherit it.
            defects = wrong_elements(recorded, golden.expected[output])
            if np.all(defects):
                continue
            actual, expected = without(defects, actual, expected)
        yield verdict(Heading(case.id, case.op, entrant.name, golden.name, output), actual, expected)


def _against_each_other(case: Case, earlier: _Judged, later: _Judged) -> Iterator[Row]:
    for output in _common_outputs(earlier, later):
        # The row belongs to the one that the reference finds wrong, so a right backend is never blamed.
        blamed = earlier.is_wrong(output) and not later.is_wrong(output)
        subject, other = (earlier, later) if blamed else (later, earlier)
        expected = agreement(subject.expected[output], other.outcome.outputs[output], other.expected[output])
        heading = Heading(case.id, case.op, subject.name, other.name, output)
        yield verdict(heading, subject.outcome.outputs[output], expected)


def _common_outputs(first: _Judged, second: _Judged) -> list[str]:
    return [output for output in first.rows if first.is_comparable(output) and second.is_comparable(output)]
