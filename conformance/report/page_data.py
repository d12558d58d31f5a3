"""The findings as the page's script reads them, within a budget of bytes."""

import hashlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from conformance.judge.results import REFERENCE, Element, Evidence, Row
from conformance.report.findings import FAILING, KINDS, Finding, Occurrence
from conformance.report.pages import embedded_size
from conformance.report.text import (
    figure,
    got_and_expected,
    index_text,
    location_text,
    output_text,
    printable,
    shortened,
)
from conformance.wording import counted

LISTING_BYTES = 6_500_000  # for each occurrence's line, worst element and command
TOTAL_BYTES = 9_000_000  # what the listing leaves goes to further elements and plots
MAX_POINTS = 300
HEAT_STEPS = (0, 0.1, 1, 10, 1000)  # of error over bound; `plots.js` has their legend
_FAR = 99.0  # the plot draws every distant point on its margin

Record = dict[str, Any]


def anchor(kind: str, row: Row) -> str:
    """The same on every run, so that a link to a failure outlives the report."""
    section = "fail" if kind == "disputed" else kind
    name = ascii((section, row.case, row.backend, row.against, row.output))
    return hashlib.sha256(name.encode()).hexdigest()[:12]


def page_data(findings: Sequence[Finding], unit: str) -> Record:
    """Causes take turns, so that a common one cannot crowd a rare one out of the budget."""
    turns = sorted(
        (position > 0, KINDS.index(finding.kind), position, number)
        for number, finding in enumerate(findings)
        for position in range(len(finding.occurrences))
    )
    entries: dict[int, Record] = {}
    awaiting_plots: list[tuple[Record, Evidence]] = []
    listed = used = 0
    for _, _, position, number in turns:
        finding = findings[number]
        occurrence = finding.occurrences[position]
        entry = entries.get(number) or _entry(finding, unit)
        item = _item(finding, occurrence)
        used += embedded_size(item) + (0 if number in entries else embedded_size(entry))
        if used > LISTING_BYTES:
            break
        entries.setdefault(number, entry)["items"].append(item)
        listed += 1
        if "worst" in item and occurrence.row.evidence:
            awaiting_plots.append((item, occurrence.row.evidence))

    for item, evidence in awaiting_plots:
        plots = _plots(evidence)
        used += embedded_size(plots)
        if used > TOTAL_BYTES:
            break
        item.update(plots)
    return {"findings": [entries[number] for number in sorted(entries)], "unlisted": len(turns) - listed}


def _entry(finding: Finding, unit: str) -> Record:
    outputs = len(finding.occurrences)
    unit = "output" if unit == "case" and outputs != len(finding.cases) else unit
    return {
        "kind": finding.kind,
        "backend": printable(finding.backend),
        "op": [printable(op) for op in finding.ops],
        "reason": printable(shortened(finding.reason)),
        "extent": counted(outputs, unit),
        "items": [],
    }


def _item(finding: Finding, occurrence: Occurrence) -> Record:
    row = occurrence.row
    output = output_text(row)
    against = f"against {row.against}" if row.against not in (REFERENCE, "") else ""
    shows_failure = finding.kind in (*FAILING, "known")
    item: Record = {
        "id": anchor(finding.kind, row),
        "case": printable(row.case),
        "output": printable(f"{output} {against}".strip()),
        "measure": _measure(finding, row),
    }
    if shows_failure:
        item["rerun"] = printable(row.rerun)
        item["also"] = printable(", ".join(occurrence.repeats))
    if shows_failure and row.evidence:
        item["worst"] = [_element(element) for element in row.evidence.worst[:1]]
    return {name: value for name, value in item.items() if value != ""}


def _measure(finding: Finding, row: Row) -> str:
    if finding.kind == "precision":
        return "" if math.isnan(row.effective_bits) else f"{row.effective_bits:.1f} bits"
    if finding.kind == "vacuous":
        return f"{row.vacuous:,} of {row.elements:,} vacuous"
    if finding.kind == "unspecified":
        return f"{row.unspecified:,} of {row.elements:,} unspecified"
    if not row.wrong:
        return ""
    excess = f", {figure(row.max_error_over_bound)}× bound" if math.isfinite(row.max_error_over_bound) else ""
    return f"{row.wrong:,} of {row.elements:,} wrong{excess}"


def _element(element: Element) -> list[str]:
    bound = figure(element.bound) if element.bound else "exact"
    return [index_text(element), *got_and_expected(element), bound, location_text(element)]


def _plots(evidence: Evidence) -> Record:
    heat = np.array(evidence.heat, dtype=float, ndmin=2)
    levels = np.where(np.isnan(heat), ord("u"), ord("0") + np.digitize(heat, HEAT_STEPS, right=True))
    plots: Record = {
        "worst": [_element(element) for element in evidence.worst],
        "shape": f"[{', '.join(map(str, evidence.shape))}]",
        "heat": [line.tobytes().decode() for line in levels.astype(np.uint8)],
    }
    if evidence.wrong_locations:
        plots["wrongPoints"] = _points(evidence.wrong_locations)
        plots["rightPoints"] = _points(evidence.right_locations)
        plots["nanPoints"] = int(np.isnan(evidence.wrong_locations).any(axis=1).sum())
    return plots


def _points(locations: Sequence[tuple[float, float]]) -> list[list[float]]:
    points = np.array(locations, dtype=float).reshape(-1, 2)
    points = points[~np.isnan(points).any(axis=1)]
    stride = max(math.ceil(len(points) / MAX_POINTS), 1)
    return points[::stride].clip(-_FAR, _FAR).round(2).tolist()
