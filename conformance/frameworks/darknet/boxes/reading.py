"""A port's boxes, once each of its rows and columns has a meaning."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.frameworks.darknet.boxes.conventions import Convention, misfit, weight_of
from conformance.frameworks.darknet.boxes.heads import Decoded

_SAMPLE = 64


@dataclass(frozen=True, eq=False)
class Reading:
    tensors: tuple[str, ...]
    convention: Convention
    table: Decoded
    items: Array  # for each of the port's rows: its item of the batch,
    rows: Array  # and its row in the table
    columns: Mapping[str, Array]  # by kind, each [rows, width]
    is_list: bool = False  # its rows are a selection

    @property
    def is_complete(self) -> bool:
        kinds = self.columns.keys()
        has_scores = "classes" in kinds or {"best", "class"} <= kinds
        has_scores |= self.table.classes == 1 and bool({"best", "objectness"} & kinds)
        return has_scores and ("box" in kinds or {"centres", "sizes"} <= kinds)

    @cached_property
    def misfit(self) -> float:
        """Of the average column."""
        some = slice(None, None, len(self.rows) // _SAMPLE + 1)
        found = (
            misfit(kind, one[some], self.convention, self.table, self.items[some], self.rows[some])
            for kind, one in self.columns.items()
        )
        weights = (weight_of(kind, self.table.classes) for kind in self.columns)
        return sum(found) / sum(weights) if len(self.rows) else 0.0

    @cached_property
    def boxes(self) -> Floats:
        columns = self.columns
        given = columns["box"] if "box" in columns else np.hstack([columns["centres"], columns["sizes"]])
        return self.convention.boxes(given, self.table.boxes[self.items, self.rows], self.table.pixels)

    @cached_property
    def objectness(self) -> Floats | None:
        return self.columns["objectness"][:, 0].astype(np.float64) if "objectness" in self.columns else None

    @cached_property
    def has_score(self) -> Mask:
        """[rows, classes]"""
        if "classes" in self.columns or "class" not in self.columns:
            return np.ones((len(self.rows), self.table.classes), bool)
        return np.asarray(
            self.columns["class"] - self.convention.first_class == np.arange(self.table.classes)
        )

    @cached_property
    def scores(self) -> Floats:
        """[rows, classes], times the objectness if the port gives that apart, and 0 where it gives none."""
        kind = next(kind for kind in ("classes", "best", "objectness") if kind in self.columns)
        scores = np.where(self.has_score, self.columns[kind].astype(np.float64), 0)
        if self.convention.weighted or self.objectness is None or kind == "objectness":
            return scores
        with np.errstate(all="ignore"):
            return np.where(self.has_score, scores * self.objectness[:, None], 0)

    def __str__(self) -> str:
        how = self.convention
        parts = [
            f"{how.form} in {'pixels' if how.in_pixels else 'shares'} of the input"
            + ", clipped" * how.clipped,
            "scores times objectness"
            if how.weighted or self.objectness is None
            else "scores without objectness",
        ]
        parts += ["objectness apart"] * ("objectness" in self.columns)
        parts += [f"classes numbered from {how.first_class}"] * ("class" in self.columns)
        return "; ".join(parts)
