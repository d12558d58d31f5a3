"""Find the failing node, cut it out, make it smaller while it fails alike, and write it with its script."""

import hashlib
import tempfile
from collections import ChainMap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from conformance.arrays import Outputs
from conformance.errors import InputError
from conformance.files import checksum, is_sealed, sealed, write_atomically
from conformance.frameworks.onnx.graph import to_graph
from conformance.frameworks.onnx.model import Model, model_of
from conformance.frameworks.onnx.running import Runtime
from conformance.graph.nodes import NoReference
from conformance.jobs.onnx_model.claims import Judged
from conformance.jobs.onnx_model.plan import OnnxPlan
from conformance.jobs.onnx_model.run import opened, prepared
from conformance.jobs.onnx_model.shipped import FUSION
from conformance.jobs.shrink.confirm import confirm
from conformance.jobs.shrink.failure import Fault, faults
from conformance.jobs.shrink.onnx_nodes.pieces import Piece, cut_out, plainer, smaller
from conformance.jobs.shrink.onnx_nodes.scripts import script_for
from conformance.judge.results import Row
from conformance.wording import counted, quote, suggestion

_MOST_STEPS_BACK = 4  # a runtime may go wrong only where it fuses a node with those before it
_DIGITS = 16  # of the checksum by which a script vouches for its model


def shrink_node(plan: OnnxPlan, name: str | None, budget: int, out: Path) -> str:
    """Write a script and an .onnx file beside it, and return a summary: nothing if no such node fails."""
    script = out.with_suffix(".py") if out.suffix.lower() == ".onnx" else out
    file, (source,) = script.with_suffix(".onnx"), plan.backends
    plan.overwriting().check(script, is_sealed)
    plan.overwriting().check(
        file, lambda _: script.exists() and checksum(file)[:_DIGITS].encode() in script.read_bytes()
    )
    with (
        prepared(plan) as (trials, _, _),
        opened(plan, source) as runtime,
        tempfile.TemporaryDirectory(prefix="conformance-") as scratch,
    ):
        if len(trials) > 1:
            raise InputError("--input: give the one file on which it fails")
        judged = trials[0].of_runtime(runtime)
        if not (row := _failing(judged, name)):
            return ""
        model = runtime.restamped(trials[0].model) or trials[0].model
        search = _Search(runtime, Path(scratch, "piece.onnx"))
        if not (first := search.first_failing(_pieces(model, judged, row))):
            raise InputError(f"{runtime.port.name} does not fail {quote(row.output)} once it is cut out")
        best = search.smallest(first, budget)
        content, fault = best.content, best.fault
        title = f"{runtime.port.name} {runtime.port.version}: {fault}. From {plan.model.name}."
        text = script_for(source, best.piece, fault, title, file.name)
        shown = confirm(text, fault, plan.timeout, {file.name: content})
    write_atomically(file, content)
    write_atomically(script, sealed(f"{text}# its model: {hashlib.sha256(content).hexdigest()[:_DIGITS]}\n"))
    node, nodes = judged.graph.producers[row.output], counted(len(best.piece.nodes), "node")
    spent = "; the budget ran out, so a larger --budget may get further" * (search.runs > budget > 0)
    return (
        f"shrunk node {ascii(node.name)[1:-1]} ({node.kind}) from {counted(first.piece.size, 'value')} to "
        f"{best.piece.size:,} in {counted(search.runs, 'run')}{spent}\n{file} has {nodes}, and {script} "
        + (f"shows it: {ascii(shown)[1:-1]}" if shown else "did not show it when run alone")
    )


def _failing(judged: Judged, name: str | None) -> Row | None:
    nodes = judged.graph.producers
    known = {*nodes, *(node.name for node in nodes.values())}
    if name and name not in known:
        raise InputError(f"--output: no node or tensor is named {quote(name)}{suggestion(name, known)}")
    rows = [
        row
        for row in (*judged.rows, *judged.shipped)
        if not (name and row.output) or name in (row.output, nodes[row.output].name)
    ]
    found = next((row for row in rows if row.is_failure), None)
    if found and (not found.output or (found in judged.shipped and found.cause != FUSION)):
        raise InputError(f"the model fails only as a whole, so no node can be cut out: {found.diagnosis}")
    if not found and all(row.status != "pass" for row in rows):
        raise InputError(f"nothing was compared: {rows[0].diagnosis if rows else 'it is not shown'}")
    return found


def _pieces(model: Model, judged: Judged, row: Row) -> Iterator[Piece]:
    graph = judged.graph
    known: Outputs = ChainMap(judged.shown, graph.inputs)  # type: ignore[arg-type]
    inside = {*graph.producers[row.output].outputs}
    for _ in range(_MOST_STEPS_BACK):
        yield cut_out(model, row.output, known, known.keys() - inside, optimised=row.cause == FUSION)
        inside |= {name for one in inside for name in graph.reads(graph.producers[one])} - graph.inputs.keys()


@dataclass(frozen=True)
class _Found:
    piece: Piece
    fault: Fault
    content: bytes


@dataclass
class _Search:
    runtime: Runtime
    path: Path
    runs: int = 0

    def smallest(self, best: _Found, budget: int) -> _Found:
        while found := self.first_failing(smaller(best.piece), best, budget):
            best = found
        for name in best.piece.tensors:
            best = self.first_failing(plainer(best.piece, name), best, budget) or best
        return best

    def first_failing(
        self, pieces: Iterable[Piece], like: _Found | None = None, budget: int = 0
    ) -> _Found | None:
        for piece in pieces:
            if like and self.runs > budget:
                break
            if found := self._tried(piece, like):
                return found
        return None

    def _tried(self, piece: Piece, like: _Found | None) -> _Found | None:
        model = model_of(piece.proto({}), path=self.path)
        graph = to_graph(model, piece.inputs)
        try:
            ranks = {name: y.ndim for name, y in graph.reference_outputs()}
        except NoReference:
            if like:
                return None
            ranks = {}  # the runtime may crash on a node that has no reference
        self.path.write_bytes(content := piece.proto(ranks).SerializeToString())
        self.runs += 1
        outcome = self.runtime.shipped(model, piece.inputs, optimised=piece.optimised)
        outcome = replace(outcome, outputs=dict(outcome.outputs))
        for fault in faults(graph, outcome, self.runtime.port.profile):
            if fault.output in ("", piece.outputs[-1]) and (not like or fault.kind == like.fault.kind):
                return _Found(piece, fault, content)
        return None
