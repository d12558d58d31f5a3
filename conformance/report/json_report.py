"""`results.json`: the whole run for other programs, in strict JSON."""

import math
from dataclasses import asdict
from typing import Any

import msgspec

from conformance.judge.detections import Agreement
from conformance.judge.results import COLUMNS, STATUSES, Element, Results
from conformance.report.spreadsheet import map_text
from conformance.report.text import printable

FORMAT_VERSION = 1


def results_json(results: Results) -> str:
    # msgspec writes NaN, a measurement that was not taken, as null. It would do the same to infinity.
    table = map_text(results.table, printable)
    columns = [["inf" if cell == math.inf else cell for cell in table[name].tolist()] for name in COLUMNS]
    rows = [dict(zip(COLUMNS, cells, strict=True)) for cells in zip(*columns, strict=True)]
    for record, row in zip(rows, results.rows, strict=True):
        if row.evidence:
            record["shape"] = [int(size) for size in row.evidence.shape]
            record["worst"] = [_element(element) for element in row.evidence.worst]
    document: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "command": printable(results.command),
        "conforms": results.conforms,
        "verdict": results.verdict,
        "ports": [
            {name: printable(text) for name, text in asdict(claim).items()} for claim in results.claims
        ],
        "opening": [printable(line) for line in results.opening],
        **results.totals,
        "counts": {status: results.counts[status] for status in STATUSES},
        "participants": [
            {
                "name": printable(port.name),
                "version": printable(port.version),
                "device": printable(port.device),
            }
            | {"profile": port.profile.name}
            for port in results.participants
        ],
        "notes": [printable(note) for note in results.all_notes],
        "warnings": [printable(warning) for warning in results.warnings],
        "rows": rows,
    }
    if results.detections:
        each = [_detections(one) for one in sorted(results.detections, key=lambda one: one.counts.agreement)]
        document["detections"] = each[0] | ({"others": each[1:]} if each[1:] else {})
    return msgspec.json.encode(document).decode()


def _detections(found: Agreement) -> dict[str, Any]:
    counts = found.counts
    return {
        "backend": printable(found.port),
        "inputs": found.images,
        **asdict(counts),
        "lost": counts.lost,
        "new": counts.new,
    }


def _element(element: Element) -> dict[str, Any]:
    return {
        "index": [int(position) for position in element.index],
        "got": _number(element.got),
        "expected": _number(element.expected),
        "bound": _number(element.bound),
        "location": element.location and [_number(coordinate) for coordinate in element.location],
    }


def _number(value: float) -> float | str:
    return float(value) if math.isfinite(value) else str(float(value))
