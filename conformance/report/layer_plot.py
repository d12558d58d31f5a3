"""Error over bound for each layer of a network, on a logarithmic axis."""

import math
from collections import defaultdict
from dataclasses import dataclass

from conformance.judge.results import REFERENCE, Results, Row
from conformance.report.page_data import anchor

DECADES = 3  # on each side of the bound; bars beyond them are cut off
_LEAST_HEIGHT = 0.015  # an exact layer is still drawn


@dataclass(frozen=True)
class Bar:
    row: Row
    height: float  # from 0 to 1; the bound is at a half
    anchor: str


def layer_plots(results: Results) -> dict[str, list[Bar]]:
    """The bars of each backend, in the order of the layers."""
    plots: defaultdict[str, list[Bar]] = defaultdict(list)
    layers = [row for row in results.rows if row.against == REFERENCE and row.place and row.place.name]
    for row in sorted(layers, key=lambda row: row.place.position if row.place else 0):
        plots[row.backend].append(Bar(row, _height(row), anchor(row.status, row)))
    return dict(plots)


def _height(row: Row) -> float:
    excess = row.max_error_over_bound
    if math.isnan(excess) and row.status in ("fail", "error"):
        return 1.0
    if not excess > 0:
        return _LEAST_HEIGHT
    return min(max(0.5 + math.log10(excess) / (2 * DECADES), _LEAST_HEIGHT), 1.0)
