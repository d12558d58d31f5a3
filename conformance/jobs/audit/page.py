"""The two files of `weights --out`: a table, and a page that draws each tensor against float16's range."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from conformance.frameworks.float16.rounding import FLOAT32
from conformance.jobs.audit.summary import COUNTS, cause_of, headline, magnitude, notes
from conformance.jobs.audit.weights import Audit, Row
from conformance.report.pages import write_page
from conformance.report.spreadsheet import write_csv

# The axis, in powers of two. What lies beyond it is drawn in the end bars.
LOWEST, HIGHEST = -34, 24
_ZONES = [("flushed", LOWEST, -25), ("subnormal", -25, -14), ("normal", -14, 16), ("overflow", 16, HIGHEST)]
_LEAST_HEIGHT = 0.25  # so that one value among millions shows


@dataclass(frozen=True)
class Fate:
    label: str
    tone: str
    befalls: Callable[[Row], bool]
    cause: str = ""
    damage: Callable[[Row], float] = lambda row: row.measures.flushed / row.measures.count


# A tensor has the first that befalls it.
_FATES = (
    Fate(
        "overflowing",
        "fail",
        lambda row: row.measures.overflow > 0,
        "Values from 65520 up become infinite",
        lambda row: row.measures.overflow,
    ),
    Fate("holding NaN", "fail", lambda row: row.fails, "They hold NaN already", lambda row: row.measures.nan),
    Fate(
        "all flushed",
        "warn",
        lambda row: row.vanishes,
        "Every value is so small that it becomes zero",
        lambda row: row.measures.flushed,
    ),
    Fate(
        "partly flushed",
        "known",
        lambda row: row.measures.flushed > 0,
        "Some values are so small that they become zero",
    ),
    Fate("in range", "pass", lambda _: True),
)


def write_audit(audit: Audit, folder: Path) -> None:
    table = pd.DataFrame([row.record() for row in audit.rows])
    indices = {name: "Int64" for name in table.columns if name.startswith("first_")}
    write_csv(table.astype(indices), folder / "weights.csv")
    fates = [next(fate for fate in _FATES if fate.befalls(row)) for row in audit.rows]
    groups = {
        fate: [row for row, own in zip(audit.rows, fates, strict=True) if own is fate] for fate in _FATES
    }
    causes = [
        (fate, sorted(rows, key=fate.damage, reverse=True))
        for fate, rows in groups.items()
        if rows and fate.cause
    ]
    write_page(
        "audit.html",
        folder / "weights.html",
        audit=audit,
        headline=headline(audit),
        notes=notes(audit),
        rows=list(zip(audit.rows, fates, strict=True)),
        groups=groups,
        causes=sorted(causes, key=lambda cause: (cause[0].tone != "fail", -len(cause[1]))),
        cause_of=cause_of,
        magnitude=magnitude,
        name_parts=re.compile(r"(?<=[./:])").split,
        is_numbered=any(
            isinstance(row.place.layer, int) or row.place.layer not in row.place.name for row in audit.rows
        ),
        counts=COUNTS,
        zones=_ZONES,
        axis=(LOWEST, HIGHEST),
        bars=_bars,
    )


def _bars(row: Row) -> dict[str, str]:
    """An SVG path for each zone: a bar to an octave, its height the logarithm of the count."""
    octaves = np.clip(np.arange(row.measures.octaves.size) - FLOAT32.bias, LOWEST, HIGHEST - 1)
    counts = np.bincount(octaves - LOWEST, row.measures.octaves)
    tallest = math.log(max(counts.max(), 2))

    def bar(octave: int) -> str:
        count = counts[octave - LOWEST]
        if not count:
            return ""
        height = _LEAST_HEIGHT + (1 - _LEAST_HEIGHT) * math.log(count) / tallest
        return f"M{octave} 1v-{height:.2f}h.85V1z"

    return {zone: "".join(map(bar, range(start, stop))) for zone, start, stop in _ZONES}
