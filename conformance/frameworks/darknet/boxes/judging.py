"""A port's boxes as rows: the centres, sizes, objectness and scores of each head, against its own input."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from conformance.arrays import Array, Floats, Outputs
from conformance.bounds import Bounded, Expected
from conformance.frameworks.darknet.boxes.conventions import corners
from conformance.frameworks.darknet.boxes.descriptions import description
from conformance.frameworks.darknet.boxes.heads import Head
from conformance.frameworks.darknet.boxes.reading import Reading
from conformance.graph import Graph
from conformance.graph.expectations import Expectation, expectations
from conformance.judge.causes.catalogue import Mistake, Suspect, suspects_for
from conformance.judge.causes.diagnose import diagnosis_of
from conformance.judge.causes.observations import Observation, Prediction
from conformance.judge.causes.search import find_causes
from conformance.judge.judge import row_of
from conformance.judge.results import Row
from conformance.spec import Outcome, Port

# What a port's own form of the formula may add: anchors in cells, a stride, pixels.
_ROUNDINGS = 4
# Of a head's input that is only estimated, in roundings of its RMS. It serves to name causes, not to judge.
_ESTIMATE_ROUNDINGS = 256
_TRIES = 8


@dataclass(frozen=True, eq=False)
class _Part:
    name: str
    output: str  # of the op
    head: Head
    tensors: str
    actual: Array
    rows: Array  # among the head's
    select: Callable[[Expected], Expected]


def with_boxes(graph: Graph, heads: Sequence[Head]) -> Graph:
    """With a node for each head's decoding."""
    batch = len(next(iter(graph.inputs.values())))
    shapes = {
        name: (batch, len(head.rows), *tail)
        for head in heads
        for name, tail in zip(head.node.outputs, [(4,), (), (head.node.options["classes"],)], strict=True)
    }
    return replace(
        graph, nodes=[*graph.nodes, *(head.node for head in heads)], shapes={**graph.shapes, **shapes}
    )


def judge_boxes(
    case: str,
    graph: Graph,
    port: Port,
    shown: Outputs,
    readings: Sequence[Reading],
) -> list[Row]:
    """`shown` has the port's layers."""
    parts = [
        part for reading in readings for head in reading.table.heads for part in _parts(reading, head, port)
    ]
    heads = list(dict.fromkeys(part.head for part in parts))
    inputs = {head: _input(head, readings[0], port, shown) for head in heads}
    found = _expectations(graph, port, shown, inputs)
    predictors = {head: _predictor(head, x, port) for head, x in inputs.items()}
    rows, observations = [], {}
    for part in parts:
        whole = found[f"{part.head.name}.{part.output}"]
        expected = whole.expected and part.select(whole.expected)
        own = replace(whole, output=f"{part.head.name}.{part.name}", actual=part.actual, expected=expected)
        rows.append(replace(row_of(case, graph, part.head.node, port, own), tensor=part.tensors))
        if expected and not rows[-1].cause:
            observations[len(rows) - 1] = _Observation(
                op=part.head.node.op,
                is_wrong=bool(rows[-1].wrong),
                profile=port.profile,
                part=part,
                right=expected,
                predict=predictors[part.head],
            )
    causes = find_causes(list(observations.values()), _TRIES)
    for place, seen in observations.items():
        if seen in causes:
            rows[place] = diagnosis_of(causes[seen]).applied(replace(rows[place], diagnosis=""))
        elif seen.is_wrong:
            text = description(seen.part.name, seen.part.head, seen.part.rows, seen.part.actual, seen.right)
            rows[place] = replace(
                rows[place], diagnosis="; ".join(filter(None, [text, rows[place].diagnosis]))
            )
    return rows


def _input(head: Head, reading: Reading, port: Port, shown: Outputs) -> Bounded:
    """A runtime may have read more digits than it showed."""
    x, storage = Bounded.of(reading.table.inputs[head.source], port.profile), port.profile.storage
    doubt = 0.0
    if head.source not in shown:
        doubt = min(_ESTIMATE_ROUNDINGS * storage.unit, 0.01) * float(np.sqrt(np.mean(x.magnitude**2)))
    return x.widened(storage.spacing(x.magnitude) / 2 + doubt)


def _expectations(
    graph: Graph, port: Port, shown: Outputs, inputs: Mapping[Head, Bounded]
) -> dict[str, Expectation]:
    boxed, found = with_boxes(graph, list(inputs)), dict[str, Expectation]()
    for head, x in inputs.items():
        if head.source in shown:
            expected = boxed.expect(head.node, {head.source: x}, port.profile)
            found |= {name: Expectation(name, None, one) for name, one in expected.items()}
    if distant := {
        name: np.zeros(boxed.shapes[name], "f")
        for head in inputs
        for name in head.node.outputs
        if name not in found
    }:
        judged_before = dict.fromkeys(shown, Outcome("ran"))
        for node in expectations(
            boxed, Outcome("ran", {**shown, **distant}, troubles=judged_before), port.profile
        ):
            found |= {one.output: one for one in node()}
    return found


@np.errstate(all="ignore")
def _parts(reading: Reading, head: Head, port: Port) -> Iterator[_Part]:
    places = np.flatnonzero((reading.rows >= head.start) & (reading.rows < head.rows.stop))
    places = places[np.lexsort((reading.rows[places], reading.items[places]))]
    if not len(places):
        return
    items, rows, storage = reading.items[places], reading.rows[places] - head.start, port.profile.storage
    right = reading.table.scores[items, rows + head.start]
    boxes, scores = reading.boxes[places], reading.scores[places]

    def part(
        name: str, output: str, actual: Floats, index: tuple[Any, ...], extra: Floats | float = 0.0
    ) -> _Part:
        def select(whole: Expected) -> Expected:
            chosen = whole.moved(lambda array: array[index])
            return chosen.widened(lambda size: storage.growth(_ROUNDINGS) * size / 2 + extra)

        return _Part(
            name, output, head, ", ".join(reading.tensors), actual.astype(np.float32), index[1], select
        )

    # Corners are rounded at their own size, however small the box.
    edges = np.abs(corners(reading.table.boxes[items, rows + head.start])).reshape(-1, 2, 2).sum(1)
    lost = storage.unit * edges * (reading.convention.form != "centres and sizes")
    yield part("centres", "boxes", boxes[:, :2], (items, rows, slice(2)), 2 * lost)
    yield part("sizes", "boxes", boxes[:, 2:], (items, rows, slice(2, 4)), 3 * lost)
    # A zero may be under a threshold or suppressed, which `omissions` looks into.
    if reading.objectness is not None and (head.node.dialect == "pjreddie" or not head.is_by_cell):
        objectness = reading.objectness[places]
        if (kept := (objectness != 0) | scores.any(1)).any():
            yield part("objectness", "objectness", objectness[kept], (items[kept], rows[kept]))
    has_class = reading.has_score[places].any(1, keepdims=True)
    scores = np.where(has_class | (right < right.max(1, keepdims=True)), scores, np.nan)
    if (scores != 0).all():
        yield part("scores", "scores", scores, (items, rows))
    elif scores.any():
        at, labels = np.nonzero(scores)
        yield part("scores", "scores", scores[at, labels], (items[at], rows[at], labels))


def _predictor(head: Head, x: Bounded, port: Port) -> Callable[[Suspect], Prediction | None]:
    call = head.call(x)  # type: ignore[arg-type]
    return cache(
        lambda suspect: suspect.predict(call, port.profile) if isinstance(suspect, Mistake) else None
    )


@dataclass(eq=False, kw_only=True)
class _Observation(Observation):
    part: _Part
    right: Expected
    predict: Callable[[Suspect], Prediction | None]

    @property
    def suspects(self) -> Sequence[Suspect]:
        return suspects_for(self.op)

    @property
    def code_path(self) -> tuple[Any, ...]:
        return (self.op,)

    def outputs(self) -> Outputs:
        return {self.part.name: self.part.actual}

    def expected(self) -> Prediction:
        return {self.part.name: self.right}

    def predicted(self, suspect: Suspect) -> Prediction | None:
        predicted = self.predict(suspect)
        return predicted and {self.part.name: self.part.select(predicted[self.part.output])}
