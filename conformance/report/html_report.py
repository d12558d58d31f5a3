"""`report.html`: the overview is rendered here, and the list of cases by the page's script."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from conformance.judge.results import REFERENCE, Claim, Results
from conformance.report.detections import detections_section
from conformance.report.entries import SECTIONS, Entry, entries_of
from conformance.report.findings import find
from conformance.report.layer_plot import layer_plots
from conformance.report.page_data import page_data
from conformance.report.pages import write_page
from conformance.report.tally import LABELS, Member, Members, Standing, count, members_of
from conformance.spec import Port

Counts = Mapping[Standing, int]


@dataclass(frozen=True)
class Score:
    """How one backend did."""

    name: str
    port: Port | None
    claim: Claim | None  # none for what only witnesses, such as the reference against the goldens
    counts: Counts
    extras: Counts  # in a model: checks of something other than a node
    not_given: int  # nodes
    remarks: Sequence[str]  # those of the opening lines that are about it


@dataclass(frozen=True)
class Cause:
    entry: Entry
    standing: Standing
    share: float  # of its backend's cases that have this standing
    places: Sequence[str]  # its ops, or in a model its nodes


def write_html(results: Results, tolerances: pd.DataFrame, path: Path) -> None:
    findings = find(results)
    members = members_of(results, findings)
    entries = entries_of(results, findings, members)
    scores = _scores(results, members)
    cells = _matrix(members)
    failing = {op for (op, _), counts in cells.items() if counts["wrong"]}
    ran = {op for (op, _), counts in cells.items() if counts["skipped"] < sum(counts.values())}
    write_page(
        "report.html",
        path,
        results=results,
        detector=detections_section(results),
        unit=results.unit,
        labels=LABELS,
        scores=scores,
        opening=[line for line in results.opening if not any(line in score.remarks for score in scores)],
        causes=_causes(results, entries, scores),
        cells=cells,
        ops=sorted({op for op, _ in cells}, key=lambda op: (op not in failing, op not in ran, op.lower())),
        tolerances={(one["op"], one["backend"]): one for one in tolerances.to_dict("records")},
        layer_plots=layer_plots(members),
        data=page_data(results, entries),
    )


def _scores(results: Results, members: Members) -> list[Score]:
    """The ports first, and of those the ones that fail."""
    claims = {claim.port: claim for claim in results.claims}
    ports = {port.name: port for port in results.participants}
    nodes = max((row.place.nodes for row in results.rows if row.place), default=0)
    scores = []
    for name in dict.fromkeys([*claims, *(backend for backend, _ in members)]):
        own = [member for (backend, _), member in members.items() if backend == name]
        counted = [one for one in own if not (results.is_model and one.is_extra)]
        extras = count(one for one in own if results.is_model and one.is_extra)
        remarks = [line for line in results.opening if line.startswith((f"{name}: ", f"{name} fails"))]
        not_given = max(nodes - len(counted), 0)
        scores.append(
            Score(name, ports.get(name), claims.get(name), count(counted), extras, not_given, remarks)
        )
    return sorted(scores, key=lambda one: (not one.claim, one.name == REFERENCE, not one.counts["wrong"]))


def _causes(results: Results, entries: Sequence[Entry], scores: Sequence[Score]) -> list[Cause]:
    """Failures first, ports before witnesses, then by standing and by how much each explains."""
    by_name = {score.name: score for score in scores}
    causes = []
    for entry in entries:
        if (standing := SECTIONS[entry.section]) and standing != "right" and entry.explained:
            score = by_name[entry.backend]
            share = len(entry.explained) / (score.counts[standing] + score.extras[standing])
            causes.append(Cause(entry, standing, share, _places(results, entry)))

    def order(cause: Cause) -> tuple[int, ...]:
        is_witness = not by_name[cause.entry.backend].claim
        return (
            cause.standing != "wrong",
            is_witness,
            list(LABELS).index(cause.standing),
            -len(cause.entry.explained),
        )

    return sorted(causes, key=order)


def _places(results: Results, entry: Entry) -> list[str]:
    if not results.is_model:
        return entry.ops
    rows = (occurrence.row for occurrence in entry.occurrences)
    return list(
        dict.fromkeys(f"{results.member(row) or 'all'}{f' ({row.where})' * bool(row.where)}" for row in rows)
    )


def _matrix(members: Members) -> dict[tuple[str, str], Counts]:
    cells: defaultdict[tuple[str, str], list[Member]] = defaultdict(list)
    for (backend, _), member in members.items():
        cells[member.rows[0].op, backend].append(member)
    return {key: count(found) for key, found in cells.items()}
