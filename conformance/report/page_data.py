"""The entries as the page's script reads them, within a budget of bytes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from conformance.judge.results import REFERENCE, Element, Evidence, Results, Row
from conformance.report.entries import SECTIONS, Entry, anchor
from conformance.report.findings import FAILING, Occurrence
from conformance.report.pages import embedded_size
from conformance.report.text import (
    figure,
    got_and_expected,
    index_text,
    location_text,
    output_text,
    printable,
    share_of_bound,
    shortened,
)

LISTING_BYTES = 6_500_000  # for each occurrence's line, worst element and command
TOTAL_BYTES = 9_000_000  # what the listing leaves goes to further elements and plots
MAX_POINTS = 300
HEAT_STEPS = (0, 0.1, 1, 10, 1000)  # of error over bound; `plots.js` has their legend
_LONGEST_MEASURE = 90
_FAR = 99.0  # the plot draws every distant point on its margin

Record = dict[str, Any]


def page_data(results: Results, entries: Sequence[Entry]) -> Record:
    """Causes take turns, so that a common one cannot crowd a rare one out of the budget. Passes come last."""
    turns = sorted(
        (entry.section == "pass", position > 0, list(SECTIONS).index(entry.section), position, number)
        for number, entry in enumerate(entries)
        for position in range(len(entry.occurrences))
    )
    explained = [set(entry.explained) for entry in entries]
    records: dict[int, Record] = {}
    cases: dict[str, int] = {}  # each id is written once
    awaiting_plots: list[tuple[Record, Evidence]] = []
    listed = used = 0
    for *_, position, number in turns:
        entry, occurrence = entries[number], entries[number].occurrences[position]
        row = occurrence.row
        record = records.get(number) or _record(entry)
        item = _item(entry, occurrence) | {
            "case": cases.get(row.case, len(cases)),
            "op": entry.ops.index(row.op),
        }
        if results.is_model:
            item["node" if row.place and row.place.name else "check"] = printable(results.member(row))
        if SECTIONS[entry.section] and results.member(row) not in explained[number]:
            item["outranked"] = True  # another of its outputs decides where it counts
        used += embedded_size([item, number in records or record, row.case in cases or row.case])
        if used > LISTING_BYTES:
            break
        cases.setdefault(row.case, len(cases))
        records.setdefault(number, record)["items"].append(item)
        listed += 1
        if "worst" in item and row.evidence:
            awaiting_plots.append((item, row.evidence))

    for item, evidence in awaiting_plots:
        plots = _plots(evidence)
        used += embedded_size(plots)
        if used > TOTAL_BYTES:
            break
        item.update(plots)
    return {
        "unit": results.unit,
        "cases": [printable(case) for case in cases],
        "entries": [records[number] for number in sorted(records)],
        "unlisted": len(turns) - listed,
    }


def _record(entry: Entry) -> Record:
    return {
        "id": entry.id,
        "section": entry.section,
        "status": SECTIONS[entry.section] or entry.section,
        "backend": printable(entry.backend),
        "ops": [printable(op) for op in entry.ops],
        "reason": printable(shortened(entry.reason)),
        "items": [],
    }


def _item(entry: Entry, occurrence: Occurrence) -> Record:
    row = occurrence.row
    against = f"against {row.against}" if row.against not in (REFERENCE, "") else ""
    item: Record = {
        "id": anchor(row),
        "output": printable(f"{output_text(row)} {against}".strip()),
        "measure": _measure(entry.section, row),
    }
    if entry.section in (*FAILING, "known"):
        item["rerun"] = printable(row.rerun)
        item["also"] = printable(", ".join(occurrence.repeats))
        item["excused"] = printable(shortened(row.excused))
        if row.evidence:
            item["worst"] = [_element(element) for element in row.evidence.worst[:1]]
    return {name: value for name, value in item.items() if value != ""}


def _measure(section: str, row: Row) -> str:
    if section == "precision":
        return "" if math.isnan(row.effective_bits) else f"{row.effective_bits:.1f} bits"
    if section in ("undecided", "partial"):
        counts = {"unspecified": row.unspecified, "too loosely bounded": row.vacuous}
        return ", ".join(f"{count:,} of {row.elements:,} {what}" for what, count in counts.items() if count)
    if section == "pass":
        return share_of_bound(row.max_error_over_bound) + " of the bound" * (row.max_error_over_bound > 0)
    if not row.wrong:
        return printable(row.excused[:_LONGEST_MEASURE])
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
