"""What became of each case, layer or node in a backend. It counts once, however often it was compared."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from conformance.judge.results import REFERENCE, Results, Row
from conformance.report.findings import FAILING, GOLDEN_PREFIX, Finding

Standing = Literal["right", "wrong", "known", "undecided", "skipped"]
LABELS: Mapping[Standing, str] = {
    "right": "right",
    "wrong": "wrong",
    "known": "known wrong",
    "undecided": "undecided",
    "skipped": "skipped",
}


@dataclass(frozen=True)
class Member:
    """One case, layer or node in one backend."""

    standing: Standing
    rows: Sequence[Row]  # those that decided it

    @property
    def is_extra(self) -> bool:
        """In a model, whether it is about something other than a node, such as the decoded boxes."""
        place = self.rows[0].place
        return not (place and place.name)


Members = Mapping[tuple[str, str], Member]  # by backend and name


def members_of(results: Results, findings: Sequence[Finding]) -> Members:
    own: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)
    judged = {row.backend for row in results.rows if row.against == REFERENCE}
    for row in results.rows:
        # The reference, and `numpy` which is the reference rounded, have only goldens to go by.
        if row.against == REFERENCE or (row.backend not in judged and row.against.startswith(GOLDEN_PREFIX)):
            own[row.backend, results.member(row)].append(row)
    # Failures come from the findings, so that a right backend is not blamed for differing from a wrong one.
    for finding in findings:
        for occurrence in finding.occurrences if finding.kind in FAILING else ():
            if occurrence.row.against != REFERENCE:
                own[finding.backend, results.member(occurrence.row)].append(occurrence.row)
    return {key: Member(_standing(rows, results.is_model), rows) for key, rows in own.items()}


def _standing(rows: Sequence[Row], is_node: bool) -> Standing:
    statuses = {row.status for row in rows}
    if statuses & {"fail", "error"}:
        return "wrong"
    if "known" in statuses:
        return "known"
    # As in the verdict, one decisive output settles a case, but not a node.
    if "unspecified" in statuses and (is_node or not any(row.decisive for row in rows)):
        return "undecided"
    return "right" if "pass" in statuses else "skipped"


def count(members: Iterable[Member]) -> dict[Standing, int]:
    counts = Counter(member.standing for member in members)
    return {standing: counts[standing] for standing in LABELS}
