"""What a run of an ONNX model may claim of a port."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from conformance.arrays import Outputs
from conformance.graph import Graph
from conformance.jobs.onnx_model.plan import OnnxPlan
from conformance.judge.results import Claim, Row
from conformance.spec import Port
from conformance.wording import counted, listed

_MOST_NAMED = 5
_ROUGH = 0.01  # quantised runs can end up much further apart than this, which hides a wrong fusion


@dataclass(frozen=True)
class Judged:
    """One port on one input."""

    port: Port
    graph: Graph
    shown: Outputs  # what it gave; where a fusion is wrong, what that reads
    claimed: Collection[str] | None
    rows: Sequence[Row]
    shipped: Sequence[Row] = ()  # of a runtime's run with optimisations on
    lines: Sequence[str] = ()
    notes: Sequence[str] = ()
    spread: float = 0.0  # as `Shipped` has it


def claim_of(plan: OnnxPlan, runs: Sequence[Judged], caveats: Sequence[str]) -> Claim:
    """`runs` are one port's."""
    port, graph = runs[0].port.name, runs[0].graph
    total = f"{counted(len(graph.nodes), 'node')} of {plan.model.name}"

    def failing(rows: Sequence[Row]) -> list[Row]:
        return [row for row in rows if row.is_failure or (plan.no_skips and row.status == "skip")]

    if wrong := [row for run in runs for row in failing(run.rows)]:
        how = "fails or skips" if any(row.status == "skip" for row in wrong) else "fails"
        count = len({graph.producers[row.output] for row in wrong if row.output})
        what = f"it {how} {count:,} of {total}" if count else "it gave no node's output"
        return Claim(port, "fails", f"{port} does not conform: {what}.")
    if any(failing(run.shipped) for run in runs):
        what = f"no node of {plan.model.name} fails alone, but the model as shipped does"
        return Claim(port, "fails", f"{port} does not conform: {what}.")
    if doubt := next(filter(None, (_doubt(run, plan.layers) for run in runs)), ""):
        return Claim(port, "inconclusive", f"{port} is inconclusive: {doubt}.")
    passed = {graph.producers[row.output] for row in runs[0].rows if row.status == "pass"}
    scope = [f"{port} conforms on {len(passed):,} of {total}" + ", and as shipped" * bool(runs[0].shipped)]
    if (spread := max(run.spread for run in runs)) > _ROUGH:
        scope.append(f"that last check is rough, since correct runs end up {spread:.0%} apart")
    scope += [f"only the nodes {plan.layers}"] * bool(plan.layers)
    return Claim(port, "conforms", "; ".join([*scope, *caveats]) + ".")


def _doubt(run: Judged, layers: str | None) -> str:
    graph, rows = run.graph, {row.output: row for row in run.rows}
    due = set(graph.outputs)
    if run.claimed is not None:
        due = (due & set(run.claimed)) | (set(run.claimed) - graph.feeding(run.claimed))

    def nodes(outputs: Collection[str]) -> str:
        found = [
            f"{node.name} ({node.kind})" for node in graph.nodes if set(outputs).intersection(node.outputs)
        ]
        return f"node{'s' * (len(found) > 1)} {listed(found, _MOST_NAMED)}"

    def others(outputs: Collection[str]) -> str:
        names = sorted({f"!{graph.producers[name].name}" for name in outputs})
        example = shlex.quote(",".join([layers] * bool(layers) + names))  # type: ignore[arg-type]
        return f"claim only the others with --layers{f' {example}' * (len(names) <= _MOST_NAMED)}"

    # Shapes are right whatever the weights and the input are.
    passed = [row for row in run.rows if row.status == "pass" and row.output not in graph.source.static]
    is_shown = any(row.decisive for row in run.rows)
    if 2 * sum(row.decisive for row in passed) < len(passed):
        return "the right values are mostly NaN or zero, and show nothing. Check its weights and --input"
    if unjudged := [name for name, row in rows.items() if row.status in ("unspecified", "skip")]:
        why = rows[unjudged[0]].diagnosis.rstrip(".") or "any value would pass"
        return f"{nodes(unjudged)} could not be judged ({why}). You can {others(unjudged)}"
    if absent := due - rows.keys():
        lacking = f"it does not give the output of {nodes(absent)}, on which the result rests"
        return f"{lacking}. Give more, or {others(absent)}"
    # Class 0 is as good an answer as any, once the nodes before it have shown something.
    whole = {
        name
        for name in due
        if rows[name].elements and name in graph.types and graph.types[name].kind in "biu"
    }
    if blank := [
        name
        for name in due
        if not (rows[name].decisive or (is_shown and name in whole and not rows[name].unspecified))
    ]:
        return f"the right values of {nodes(blank)} show nothing. Check --input, or {others(blank)}"
    if unshipped := [row for row in run.shipped if row.status != "pass"]:
        why = unshipped[0].diagnosis.rstrip(".") or "any value would pass"
        return f"every node passes, but the model as shipped could not be judged ({why})"
    return ""
