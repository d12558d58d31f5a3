"""The page's list: for each backend and cause, the cases or layers that show it, in whichever op."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from conformance.judge.results import Results, Row
from conformance.report.findings import FAILING, Finding, Occurrence
from conformance.report.tally import Members, Standing

# In the order of the page, with the standing that each accounts for. The others remark on cases once more.
SECTIONS: Mapping[str, Standing | None] = {
    "fail": "wrong",
    "error": "wrong",
    "disputed": "wrong",
    "known": "known",
    "undecided": "undecided",
    "skip": "skipped",
    "precision": None,
    "partial": None,
    "pass": "right",
}


@dataclass(frozen=True)
class Entry:
    section: str
    backend: str
    reason: str
    occurrences: Sequence[Occurrence]
    explained: Sequence[str]  # the cases or layers whose standing it accounts for

    @cached_property
    def ops(self) -> list[str]:
        return list(dict.fromkeys(occurrence.row.op for occurrence in self.occurrences))

    @cached_property
    def id(self) -> str:
        return _digest(self.section, self.backend, self.reason, self.ops[0])


def entries_of(results: Results, findings: Sequence[Finding], members: Members) -> list[Entry]:
    """By section, and then by how much each explains; in a model, the earliest wrong layer leads."""

    def standing(row: Row) -> Standing | None:
        member = members.get((row.backend, results.member(row)))
        return member.standing if member else None

    groups: defaultdict[tuple[str, str, str, int], list[Occurrence]] = defaultdict(list)
    for number, finding in enumerate(findings):
        for occurrence in finding.occurrences:
            section: str = finding.kind
            if section in ("unspecified", "vacuous"):
                section = "undecided" if standing(occurrence.row) == "undecided" else "partial"
            # Failures that merely look alike in two ops need not have one cause.
            groups[section, finding.backend, finding.reason, number if section in FAILING else -1].append(
                occurrence
            )
    for (backend, _), member in members.items():
        if member.standing == "right":
            passes = {row.output: row for row in reversed(member.rows) if row.status == "pass"}
            groups["pass", backend, "", -1] += map(Occurrence, reversed(passes.values()))

    entries = []
    for (section, backend, reason, _), occurrences in groups.items():
        rows = (one.row for one in occurrences if standing(one.row) == SECTIONS[section])
        entries.append(
            Entry(section, backend, reason, occurrences, list(dict.fromkeys(map(results.member, rows))))
        )
    if not results.is_model:
        entries.sort(key=lambda entry: -len(entry.explained))
    return sorted(entries, key=lambda entry: list(SECTIONS).index(entry.section))


def anchor(row: Row) -> str:
    """The same on every run and under any status, so that a link to a failure outlives the report."""
    return _digest("fail", row.case, row.backend, row.against, row.output or "output")


def _digest(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]
