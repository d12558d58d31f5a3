"""The two files of `weights --out`: a table, and a page that draws each tensor against float16's range."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from conformance.frameworks.float16.rounding import FLOAT32
from conformance.jobs.audit.summary import COUNTS, failure_lines, headline, notes
from conformance.jobs.audit.weights import Audit, Row
from conformance.report.pages import write_page
from conformance.report.spreadsheet import write_csv

# The axis, in powers of two. What lies beyond it is drawn in the end bars.
LOWEST, HIGHEST = -34, 24
_ZONES = [("flushed", LOWEST, -25), ("subnormal", -25, -14), ("normal", -14, 16), ("overflow", 16, HIGHEST)]
_LEAST_HEIGHT = 0.25  # so that one value among millions shows


def write_audit(audit: Audit, folder: Path) -> None:
    table = pd.DataFrame([row.record() for row in audit.rows])
    indices = {name: "Int64" for name in table.columns if name.startswith("first_")}
    write_csv(table.astype(indices), folder / "weights.csv")
    write_page(
        "audit.html",
        folder / "weights.html",
        audit=audit,
        headline=headline(audit),
        notes=notes(audit),
        failures=failure_lines(audit),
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
