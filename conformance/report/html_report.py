"""`report.html`: the overview is rendered here, and the findings by the page's script."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from conformance.judge.results import Results
from conformance.report.findings import FAILING, Finding, find
from conformance.report.layer_plot import layer_plots
from conformance.report.page_data import page_data
from conformance.report.pages import write_page

_NOT_PASSING = (*FAILING, "known")


@dataclass
class Cell:
    """One op on one backend. In a network it counts layers, and otherwise cases."""

    members: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    bound_used: float | None = None

    @property
    def counts(self) -> dict[str, int]:
        passing = self.members["pass"].difference(*(self.members[kind] for kind in _NOT_PASSING))
        members = {**self.members, "pass": passing}
        return {kind: len(members[kind]) for kind in (*_NOT_PASSING, "pass", "skip") if members.get(kind)}


def write_html(results: Results, tolerances: pd.DataFrame, path: Path) -> None:
    findings = find(results)
    cells = _matrix(results, findings, tolerances)
    failures = [found for found in findings if found.kind in FAILING]
    write_page(
        "report.html",
        path,
        results=results,
        unit=results.unit,
        cells=cells,
        ops=_failing_first({op for op, _ in cells}, {op for found in failures for op in found.ops}),
        backends=_failing_first({backend for _, backend in cells}, {found.backend for found in failures}),
        tolerances=tolerances.to_dict("records"),
        layer_plots=layer_plots(results) if results.is_model else {},
        data=page_data(findings, results.unit),
    )


def _failing_first(names: set[str], failing: set[str]) -> list[str]:
    return sorted(names, key=lambda name: (name not in failing, name))


def _matrix(
    results: Results, findings: Sequence[Finding], tolerances: pd.DataFrame
) -> dict[tuple[str, str], Cell]:
    cells: defaultdict[tuple[str, str], Cell] = defaultdict(Cell)
    for row in results.rows:
        members = cells[row.op, row.backend].members
        if row.status == "pass":
            members["pass"].add(results.member(row))
    # Failures come from the findings, so that a right backend is not blamed for differing from a wrong one.
    for finding in findings:
        for row in (occurrence.row for occurrence in finding.occurrences):
            cells[row.op, row.backend].members[finding.kind].add(results.member(row))
    for record in tolerances.dropna(subset="max_error_over_bound").to_dict("records"):
        cells[record["op"], record["backend"]].bound_used = record["max_error_over_bound"]
    return dict(cells)
