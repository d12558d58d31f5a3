"""The two files of `half --out`: the table, and a page that draws each node against the format's range."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from conformance.bounds import Profile
from conformance.bounds.profile import SINGLE
from conformance.jobs.half.answer import STATUSES, Answer
from conformance.jobs.half.ranges import OCTAVES, Range, flushed_below
from conformance.jobs.half.summary import effect_lines, headline, notes, paste_lines, title
from conformance.jobs.half.troubles import size_text
from conformance.report.detections import figures_of
from conformance.report.pages import write_page
from conformance.report.spreadsheet import write_csv

_MARGIN = 1 / 4  # of the normal range, for the zones at its ends
_LEAST_HEIGHT = 0.25  # so that one value among millions shows


@dataclass(frozen=True)
class Axis:
    """In powers of two. What lies beyond it is drawn at its ends."""

    zones: list[tuple[str, int, int]]

    @classmethod
    def of(cls, profile: Profile) -> "Axis":
        low, high = profile.storage.min_exponent, profile.storage.max_exponent + 1
        flushed, margin = int(math.log2(flushed_below(profile))), round(_MARGIN * (high - low))
        edges = [flushed - margin, flushed, low, high, high + margin]
        return cls(list(zip(("zero", "subnormal", "normal", "overflow"), edges, edges[1:], strict=False)))

    @property
    def ends(self) -> tuple[int, int]:
        return self.zones[0][1], self.zones[-1][2]

    def place(self, size: float) -> float:
        return round(min(max(math.log2(size), self.ends[0] + 0.3), self.ends[1] - 0.3), 1)

    def bars(self, values: Range) -> str:
        """An SVG path with a bar for each octave, its height the logarithm of the count."""
        low, high = self.ends
        octaves = np.clip(np.arange(OCTAVES) - SINGLE.max_exponent, low, high - 1)
        counts = np.bincount(octaves - low, values.octaves)
        tallest = math.log(max(counts.max(), 2))
        heights = ((at, math.log(counts[at]) / tallest) for at in np.flatnonzero(counts))
        return "".join(
            f"M{at + low} 1v-{_LEAST_HEIGHT + (1 - _LEAST_HEIGHT) * height:.2f}h.85V1z"
            for at, height in heights
        )


def write_half(answer: Answer, folder: Path) -> None:
    write_csv(pd.DataFrame([row.record(answer.profile) for row in answer.rows]), folder / "half.csv")
    study, order = answer.study, list(STATUSES)
    drawn = [row for row in answer.rows if row.seen.output.count or row.weights or row.status != "in range"]
    # Trouble stays in the graph's order, so that the first cause comes first.
    drawn.sort(key=lambda row: (order.index(row.status), -row.share * (row.status == "in range")))
    agreement = study.narrow.detections
    write_page(
        "half.html",
        folder / "half.html",
        answer=answer,
        unit=answer.subject.graph.unit,
        headline=headline(answer),
        notes=list(notes(answer)),
        effect=list(effect_lines(answer, study.narrow)),
        mended=list(effect_lines(answer, study.mended)),
        pastes=list(paste_lines(answer)),
        rows=drawn,
        statuses=STATUSES,
        axis=Axis.of(answer.profile),
        title=title,
        size_text=size_text,
        name_parts=re.compile(r"(?<=[./:])").split,
        detector={
            "agreements": [(agreement, figures_of(agreement))] if agreement else [],
            "matches": [],
            "whose": "emulated",
        },
    )
