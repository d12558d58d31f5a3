"""Error over bound for each node of a model, on a logarithmic axis."""

import math
from collections import defaultdict
from dataclasses import dataclass

from conformance.judge.results import Row
from conformance.report.entries import anchor
from conformance.report.tally import Members, Standing

DECADES = 3  # on each side of the bound; bars beyond them are cut off
_LEAST_HEIGHT = 0.015  # an exact layer is still drawn


@dataclass(frozen=True)
class Bar:
    position: int
    standing: Standing
    row: Row  # the node's worst
    height: float  # from 0 to 1; the bound is at a half
    anchor: str


def layer_plots(members: Members) -> dict[str, list[Bar]]:
    """The bars of each backend, in the order of the nodes."""
    plots: defaultdict[str, list[Bar]] = defaultdict(list)
    for (backend, _), member in members.items():
        row = max(member.rows, key=lambda row: (row.is_failure, row.status != "pass", _height(row)))
        if row.place and row.place.name:
            plots[backend].append(Bar(row.place.position, member.standing, row, _height(row), anchor(row)))
    return {backend: sorted(bars, key=lambda bar: bar.position) for backend, bars in plots.items()}


def _height(row: Row) -> float:
    excess = row.max_error_over_bound
    if math.isnan(excess) and row.is_failure:
        return 1.0
    if not excess > 0:
        return _LEAST_HEIGHT
    return min(max(0.5 + math.log10(excess) / (2 * DECADES), _LEAST_HEIGHT), 1.0)
