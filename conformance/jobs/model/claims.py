"""What a run of a network may claim of a port."""

import re
from collections.abc import Collection, Sequence

from conformance.errors import InputError
from conformance.graph import Graph
from conformance.jobs.model.plan import ModelPlan
from conformance.judge.results import Claim, Row
from conformance.spec.port import PLACEHOLDER, Port
from conformance.wording import counted, listed, spans

_MOST_TYPES_NAMED = 20


def claimed_outputs(text: str | None, graph: Graph) -> set[str] | None:
    if text is None:
        return None
    last, chosen = len(graph.nodes) - 1, set()
    for part in text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?", part)
        if not match or not int(match[1]) <= int(match[2] or match[1]) <= last:
            raise InputError(
                f"--layers {text!r}: give layers from 0 to {last} and ranges of them, as in 0-{last}"
            )
        chosen |= set(range(int(match[1]), int(match[2] or match[1]) + 1))
    return {name for index in chosen for name in graph.nodes[index].outputs}


def claim_of(
    plan: ModelPlan, graph: Graph, tested: Port, rows: Sequence[Row], caveats: Sequence[str]
) -> Claim:
    port, total = tested.name, f"{counted(len(graph.nodes), graph.unit)} of {plan.cfg.name}"
    failing = [row for row in rows if row.is_failure or (plan.no_skips and row.status == "skip")]
    if failing:
        count = sum(bool(row.output) for row in failing)
        how = "fails or skips" if any(row.status == "skip" for row in failing) else "fails"
        what = f"it {how} {count:,} of {total}" if count else "it gave no layer's output"
        return Claim(port, "fails", f"{port} does not conform: {what}.")
    doubt = _doubt(
        graph, {row.output: row for row in rows if row.output}, claimed_outputs(plan.layers, graph)
    )
    declined = {row.op for row in rows if row.status == "skip"} - {
        row.op for row in rows if row.status == "pass"
    }
    if dead := sorted(declined & tested.promised):
        why = next(row.diagnosis for row in rows if row.op == dead[0]).rstrip(".")
        doubt = f"it ran no {graph.unit} of {', '.join(dead)}, for: {why}. Mend that, or leave it out of OPS"
    if any(tested.remarks.get(node.op) == PLACEHOLDER for node in graph.nodes):
        doubt = f"it {PLACEHOLDER}. Call your own code"
    if doubt:
        return Claim(port, "inconclusive", f"{port} is inconclusive: {doubt}.")
    passed = [row for row in rows if row.status == "pass"]
    types = listed(sorted({row.op for row in passed}), _MOST_TYPES_NAMED)
    scope = [f"only layers {plan.layers}"] if plan.layers else []
    scope += caveats
    return Claim(
        port,
        "conforms",
        "; ".join([f"{port} conforms on {len(passed):,} of {total} ({types})", *scope]) + ".",
    )


def _doubt(graph: Graph, rows: dict[str, Row], claimed: Collection[str] | None) -> str:
    due = set(graph.outputs)
    if claimed is not None:
        due = (due & set(claimed)) | (set(claimed) - graph.feeding(claimed))
    decided = {index for index, row in rows.items() if row.decisive}
    passed = {index for index, row in rows.items() if row.status == "pass"}
    # The last layers that this would claim must be decisive too.
    while blank := passed - graph.feeding(passed) - decided:
        passed -= blank
    narrower = f"claim only the others with --layers {spans(passed, ',')}"
    if 2 * len(decided) < sum(row.status == "pass" for row in rows.values()):
        return "the right values are mostly NaN or zero, and show nothing. Check its weights and --input"
    if open_layers := {index for index, row in rows.items() if row.status == "unspecified"}:
        why = (
            next(row.diagnosis for row in rows.values() if row.output in open_layers)
            or "any value would pass"
        )
        remedy = (
            f"Give more layers or a tighter --profile, or {narrower}"
            if passed
            else "Give a layer that can be"
        )
        return f"{_layers(open_layers)} could not be judged ({why}). {remedy}"
    if absent := {index for index in due if index not in rows or rows[index].status == "skip"}:
        remedy = f", or {narrower}" if passed else ""
        return f"it does not give {_layers(absent)}, on which the result rests. Give more{remedy}"
    if blank := due - decided:
        return (
            f"the right values of {_layers(blank)} show nothing. Check its weights and --input, or {narrower}"
        )
    return ""


def _layers(indices: Collection[str]) -> str:
    return f"layer{'s' * (len(indices) > 1)} {spans(indices)}"
