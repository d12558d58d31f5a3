"""Judging one runtime or one dump on one input."""

from collections import ChainMap
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from conformance.arrays import Array, Outputs, Subset
from conformance.bounds import FLOAT32
from conformance.frameworks.onnx.graph import to_graph
from conformance.frameworks.onnx.model import Model
from conformance.frameworks.onnx.running import Runtime
from conformance.graph import Graph
from conformance.jobs.model.judging import judge_run
from conformance.jobs.model.wording import notes_on, opening_lines
from conformance.jobs.onnx_model.causes import with_causes
from conformance.jobs.onnx_model.claims import Judged
from conformance.jobs.onnx_model.plan import OnnxPlan, claimed_outputs
from conformance.jobs.onnx_model.shipped import ShippedJudge
from conformance.judge.results import Row
from conformance.progress import Progress, no_progress
from conformance.spec import Outcome, Port
from conformance.wording import counted


@dataclass(frozen=True)
class Trial:
    """A model on one input."""

    plan: OnnxPlan
    model: Model
    inputs: Outputs
    case: str
    progress: Progress = no_progress

    def of_dump(self, port: Port, dump: Outputs) -> Judged:
        graph, outcome = to_graph(self.model, self.inputs, dump), Outcome("ran", dump)
        claimed = claimed_outputs(self.plan.layers, graph)
        rows = self._rows(graph, port, outcome, claimed)
        lines, notes = opening_lines(graph, port, outcome, rows), notes_on(graph, port, outcome, rows)
        return Judged(port, graph, outcome.outputs, claimed, rows, lines=list(lines), notes=list(notes))

    def of_runtime(self, runtime: Runtime) -> Judged:
        model, port, notes = self.model, runtime.port, []
        graph = to_graph(model, self.inputs)
        claimed = claimed_outputs(self.plan.layers, graph)
        if older := runtime.restamped(model):
            stamps = f"opset {older.opset} and IR version {older.header.ir_version}"
            notes.append(
                f"{port.name} refuses the file's newer stamps, so it was given the same nodes as {stamps}"
            )
            model = older
        exposed = runtime.exposed(model, self.inputs, partial(_stand_in, graph))
        # Two runs can be compared only on the same random numbers, so those become inputs.
        drawn = {name: exposed.outputs[name] for name in model.random if name in exposed.outputs}
        whole = to_graph(self.model, {**self.inputs, **drawn}) if drawn else graph
        if older or drawn:
            run_shipped = partial(runtime.part, model, whole.outputs, whole.inputs, optimised=True)
        else:
            run_shipped = partial(runtime.shipped, model, self.inputs)
        with ThreadPoolExecutor(1) as beside:
            running = beside.submit(run_shipped) if exposed.status == "ran" else None
            rows = self._rows(graph, port, exposed, claimed)
        lines = list(opening_lines(graph, port, exposed, rows))
        folded = (graph.producers.keys() & model.static) - {*exposed.outputs, *exposed.troubles}
        if running and folded:
            count = counted(len({graph.producers[name] for name in folded}), "node")
            notes.append(
                f"{port.name} does not show what follows from weights and shapes alone ({count}), "
                "so that is judged through the nodes that read it"
            )
        own = [row for row in rows if row.output in whole.outputs and row.status != "skip"]
        if not (running and own) or any(row.is_failure for row in rows):
            return Judged(port, graph, exposed.outputs, claimed, rows, lines=lines, notes=notes)
        made = Subset(exposed.outputs, exposed.outputs.keys() & whole.producers.keys())
        judge = ShippedJudge(f"{self.case} as shipped", model, whole, runtime, made)
        shipped = judge.judge(running.result(), own)
        lines += [f"{port.name}: as shipped it is {row.diagnosis}" for row in shipped.rows if shipped.given]
        shown = shipped.given or exposed.outputs
        return Judged(port, graph, shown, claimed, rows, shipped.rows, lines, notes, shipped.spread)

    def _rows(self, graph: Graph, port: Port, outcome: Outcome, claimed: Collection[str] | None) -> list[Row]:
        strict = self.plan.strict
        rows = judge_run(self.case, graph, port, outcome, strict=strict, only=claimed, progress=self.progress)
        return with_causes(graph, outcome, port.profile, rows)


def _stand_in(graph: Graph, output: str, known: Outputs) -> Outputs:
    """The reference's outputs of a node that the runtime cannot run, so that the rest still runs."""
    unshown = {output, *graph.feeding([output], known)}  # it may not show what it works out while loading
    made: dict[str, Array] = {}
    values: Outputs = ChainMap(made, known)  # type: ignore[arg-type]
    for node in (node for node in graph.nodes if unshown.intersection(node.outputs)):
        read = {name: values[name] for name in graph.reads(node)}
        if not (expected := graph.expect_or_nothing(node, read, FLOAT32)):
            return {}
        made |= {name: one.rounded() for name, one in expected.items()}
    own = graph.producers[output].outputs
    return {name: made[name] for name in own if name in made and name in graph.source.exposable}
