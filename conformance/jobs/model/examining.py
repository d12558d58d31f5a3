"""One run of a port on one input: its layers and boxes as rows, with their causes."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from conformance.arrays import Array
from conformance.dialects import DialectName, arithmetic_of
from conformance.errors import InputError
from conformance.frameworks.darknet import parse_network
from conformance.frameworks.darknet.boxes.judging import judge_boxes
from conformance.frameworks.darknet.cfg.forks import FORKS
from conformance.frameworks.darknet.graph import INPUT, check_runnable, to_graph, with_input
from conformance.frameworks.darknet.interpretation import Interpretation, estimates, table_of
from conformance.frameworks.darknet.preparation import Preparation, find_preparation
from conformance.frameworks.darknet.weights import read_weights
from conformance.graph import Graph
from conformance.graph.candidates import distance
from conformance.jobs.model.inputs import Sample
from conformance.jobs.model.judging import judge_run, with_causes
from conformance.jobs.model.plan import ModelPlan
from conformance.judge.compare import Heading
from conformance.judge.judge import about, judge
from conformance.judge.results import Place, Row
from conformance.progress import Progress
from conformance.spec import Outcome, Port

QUANTISED_REASON = "a quantised layer has no derived bound"
# Trying every preparation through more layers than this would take too long on a large model.
_THOROUGH_VALUES = 1 << 23


def layer_of(row: Row) -> str:
    return row.output.partition(".")[0]


@dataclass(frozen=True)
class Examiner:
    plan: ModelPlan
    weights: Path
    port: Port
    claimed: Collection[str] | None
    progress: Progress

    def rows(self, graph: Graph, seen: Interpretation, outcome: Outcome) -> list[Row]:
        """Without the causes of the layers."""
        case, port = self.plan.cfg.name, self.port
        rows = judge_run(case, graph, port, outcome, strict=self.plan.strict, progress=self.progress)
        rows = [replace(row, tensor=seen.tensors.get(row.output, "")) for row in rows]
        rows += judge_boxes(case, graph, port, seen.layers, seen.readings)
        return self._claimed(rows)

    def _claimed(self, rows: Sequence[Row]) -> list[Row]:
        return [row for row in rows if self.claimed is None or layer_of(row) in ("", *self.claimed)]

    def added_errors(self, graph: Graph, seen: Interpretation) -> list[Row]:
        """For a quantised model: how far each layer is from the reference on the port's own inputs."""
        rows = []
        for node in graph.nodes:
            if node.name in seen.layers:
                inputs = estimates(graph, seen.layers, set(graph.reads(node)) - {INPUT}) | dict(graph.inputs)
                right = graph.reference_step(
                    node, {name: one.astype(np.float32) for name, one in inputs.items()}
                )
                row = Heading(self.plan.cfg.name, node.label, self.port.name, output=node.name).row(
                    "unspecified", QUANTISED_REASON
                )
                error = distance(seen.layers[node.name], right[node.name])
                rows.append(
                    about(
                        graph, node, replace(row, max_rel_error=error, tensor=seen.tensors.get(node.name, ""))
                    )
                )
        return self._claimed(rows)

    def explained(
        self, graph: Graph, sample: Sample, seen: Interpretation, outcome: Outcome, rows: Sequence[Row]
    ) -> "Explained":
        wrong = {row.output for row in rows if row.wrong}
        if wrong & graph.producers.keys() and (dialect := self._fitting_dialect(graph, outcome)):
            cause = f"the dialect {dialect}"
            return Explained(
                [
                    replace(row, diagnosis=f"matches {cause}", cause=cause)
                    if row.wrong and row.output in graph.producers
                    else row
                    for row in rows
                ],
                dialect,
            )
        if preparation := self._preparation(
            graph, sample, seen, {layer_of(row) for row in rows if row.wrong}
        ):
            return self.prepared(graph, sample, seen, outcome, preparation)
        return Explained(self._with_causes(graph, outcome, rows))

    def _with_causes(self, graph: Graph, outcome: Outcome, rows: Sequence[Row]) -> list[Row]:
        layers = [row for row in rows if row.output == layer_of(row)]
        return with_causes(graph, self.port, outcome, layers) + [
            row for row in rows if row.output != layer_of(row)
        ]

    def prepared(
        self, graph: Graph, sample: Sample, seen: Interpretation, outcome: Outcome, preparation: Preparation
    ) -> "Explained":
        """The input fails, and the layers are judged on what the port made of it."""
        network = graph.source.network
        graph = with_input(graph, preparation.input(sample.x, _pixels(graph, sample), network))
        changes = preparation.changes(network)
        text = f"the input was {' and '.join(changes.values())}"
        blamed = Heading(self.plan.cfg.name, INPUT, self.port.name, output=INPUT).row("fail", text)
        blamed = replace(blamed, cause=" and ".join(changes), place=Place(graph.unit, len(graph.nodes)))
        first = _first_seen(graph, seen)
        unknown = "the port's input is known only to within a grey level"
        rows = [
            replace(
                Heading(row.case, row.op, row.backend, output=row.output).row("unspecified", unknown),
                where=row.where,
                place=row.place,
                tensor=row.tensor,
            )
            if row.wrong and layer_of(row) in first
            else row
            for row in self.rows(graph, seen, outcome)
        ]
        return Explained([blamed, *self._with_causes(graph, outcome, rows)], preparation=preparation)

    def _preparation(
        self, graph: Graph, sample: Sample, seen: Interpretation, wrong: Collection[str]
    ) -> Preparation | None:
        first = _first_seen(graph, seen)
        # A backend of single layers is handed the input by us.
        if not (self.port.loads_files and first & set(wrong)) or graph.inputs[INPUT].ndim != 4:
            return None
        given = {name: seen.layers[name] for name in first if name in seen.layers}

        def error(x: Array) -> float:
            other = with_input(graph, x)
            if given:
                return max(distance(one, given[name]) for name, one in estimates(other, {}, given).items())
            boxes = seen.readings[0]
            table = table_of(other, boxes.table.heads, {})
            return distance(
                boxes.scores, np.where(boxes.scores != 0, table.scores[boxes.items, boxes.rows], 0)
            )

        work = sum(np.prod(graph.shapes[name]) for name in first | graph.feeding(first))
        thorough = len(first | graph.feeding(first)) == 1 or work < _THOROUGH_VALUES
        return find_preparation(
            graph.source.network, sample.x, _pixels(graph, sample), error, thorough=bool(thorough)
        )

    def _fitting_dialect(self, graph: Graph, outcome: Outcome) -> DialectName | None:
        """Another dialect under which a port that fails would pass."""
        own, x = graph.source.network, graph.inputs[INPUT]
        size = (own.shape[2], own.shape[1]) if own.shape[2] else None
        tried = [(arithmetic_of(own.dialect), own.layers)]
        # The other program is a likelier cause than a variant of the same one.
        for dialect in sorted(
            FORKS.keys() - {own.dialect}, key=lambda name: (FORKS[name] is FORKS[own.dialect], name)
        ):
            with contextlib.suppress(InputError):
                network = parse_network(own.text, dialect, path=own.path, size=size)
                if (reading := (arithmetic_of(dialect), network.layers)) in tried:
                    continue
                tried.append(reading)
                check_runnable(network, len(x))
                other = to_graph(network, read_weights(self.weights, network), x)
                if all(other.shapes.get(name) == graph.shapes[name] for name in outcome.outputs) and not any(
                    row.wrong for row, _ in judge("", other, self.port, outcome)
                ):
                    return dialect
        return None


@dataclass(frozen=True)
class Explained:
    rows: list[Row]
    dialect: DialectName | None = None  # under which it would pass
    preparation: Preparation = field(default_factory=Preparation)


def _pixels(graph: Graph, sample: Sample) -> list[Array | None]:
    images = [item.pixels(graph.source.network) for item in sample.items]
    return [images[place % len(images)] for place in range(len(sample.x))]


def _first_seen(graph: Graph, seen: Interpretation) -> set[str]:
    """The layers, or heads with boxes, that rest on the input and on no layer that the port gives."""
    heads = {head.name for one in seen.readings for head in one.table.heads}

    def reads_input(name: str) -> bool:
        return any(
            INPUT in graph.reads(graph.producers[one]) for one in {name} | graph.feeding([name], seen.layers)
        )

    return set(filter(reads_input, {*seen.layers, *heads}))
