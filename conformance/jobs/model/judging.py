"""A port's run of a graph, as rows with their causes."""

from collections import ChainMap
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from conformance.arrays import Outputs
from conformance.graph import Graph
from conformance.judge.causes.diagnose import Diagnosis, diagnose_nodes
from conformance.judge.causes.patterns import descriptions, patterns_of
from conformance.judge.causes.profiles import narrow_type_of, profile_for_graph
from conformance.judge.judge import judge
from conformance.judge.results import Row
from conformance.progress import Progress, no_progress
from conformance.spec import Outcome, Port

_OVERWRITTEN = Diagnosis(
    "it holds the same values as a layer next to it, as when the later one works in place or the "
    "two are fused. Copy each output as it is made, or leave out a layer that is fused away."
)


def judge_run(
    name: str,
    graph: Graph,
    port: Port,
    outcome: Outcome,
    *,
    strict: bool = False,
    only: Collection[str] | None = None,
    progress: Progress = no_progress,
) -> list[Row]:
    """In the graph's order. A wrong output is described by the pattern of its errors."""
    rows = []
    for row, found in judge(name, graph, port, outcome, strict=strict, only=only):
        if row.wrong and not row.cause and found and found.expected and found.actual is not None:
            (pattern,) = descriptions([patterns_of(found.actual, found.expected)])
            row = Diagnosis(pattern).applied(row) if pattern else row
        rows.append(row)
        progress(port.name, len(rows), len(outcome.outputs))
    order = {output: place for place, output in enumerate(["", *graph.producers])}
    return sorted(rows, key=lambda row: order[row.output])


def with_causes(graph: Graph, port: Port, outcome: Outcome, rows: Sequence[Row]) -> list[Row]:
    """Where a mistake reproduces a wrong output, its name takes the place of the error's pattern."""
    passing = {row.output: False for row in rows if row.status == "pass"}
    failing = {row.output for row in rows if row.wrong and not row.cause}
    found = dict.fromkeys(_overwritten(graph, outcome.outputs, failing), _OVERWRITTEN)
    wrong = failing - found.keys()
    found |= _of_wrong_values(graph, port, outcome, passing, [row for row in rows if row.output in wrong])
    misshapen = {name: one.outputs[name] for name, one in outcome.troubles.items() if name in one.outputs}
    shown = ChainMap(misshapen, outcome.outputs)  # type: ignore[arg-type]
    found |= diagnose_nodes(graph, shown, passing | dict.fromkeys(misshapen, True), port.profile)
    return [
        found[row.output].applied(replace(row, diagnosis="") if row.wrong else row)
        if row.output in found and row.is_failure
        else row
        for row in rows
    ]


def _of_wrong_values(
    graph: Graph, port: Port, outcome: Outcome, passing: dict[str, bool], rows: Sequence[Row]
) -> dict[str, Diagnosis]:
    """Many mistakes pass under a wider profile, so it comes first only for values that show their type."""
    wrong = [row.output for row in rows]

    @cache
    def advice() -> dict[str, Diagnosis]:
        is_coarse = 2 * sum(bool(row.warning) for row in rows) >= len(rows)
        text = profile_for_graph(graph, port, outcome, wrong, is_coarse)
        return dict.fromkeys(wrong, Diagnosis(text, is_complete=True)) if text else {}

    if narrow_type_of([outcome.outputs[name] for name in wrong]) and advice():
        return advice()
    found = diagnose_nodes(graph, outcome.outputs, passing | dict.fromkeys(wrong, True), port.profile)
    is_open = any(name not in found or not (found[name].cause or found[name].is_complete) for name in wrong)
    return found | advice() if is_open else found


def _overwritten(graph: Graph, outputs: Outputs, failing: set[str]) -> Iterator[str]:
    """Two wrong outputs that hold the same values, with only copies between them, share a buffer."""
    names = list(graph.producers)
    for first in failing:
        values = outputs[first].ravel()
        # Constant outputs, such as all zeros, are alike for other reasons.
        for last in names[names.index(first) + 1 :] if values.min() < values.max() else ():
            if last not in outputs or not np.array_equal(outputs[last].ravel(), values):
                break
            if last in failing:
                yield from (first, last)
                break
