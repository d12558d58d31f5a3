"""A network case on a model whose tensors are captured. Its boxes are judged here, beside its outputs."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from conformance.arrays import Array
from conformance.bounds import Profile
from conformance.frameworks.darknet.boxes.heads import decodable_heads
from conformance.frameworks.darknet.boxes.judging import judge_boxes
from conformance.frameworks.darknet.boxes.omissions import HIGHEST_THRESHOLD, omissions
from conformance.frameworks.darknet.converted import interpret
from conformance.frameworks.darknet.graph import HEADS, INPUT, layer_sizes
from conformance.frameworks.darknet.interpretation import LOST_HEAD
from conformance.graph import Graph
from conformance.graph.capture import Capture, Recorder
from conformance.judge.compare import Heading
from conformance.spec import Port
from conformance.workers.backend import PartlyJudged


@dataclass(frozen=True)
class Module:
    """What a `run_network` may return in place of the layers: a model, whose tensors are then captured."""

    capture: Callable[[Array, Recorder], Capture]


def on_module(module: Module, graph: Graph, profile: Profile) -> PartlyJudged:
    x, port = graph.inputs[INPUT], Port("", profile=profile.without_overflow())
    with tempfile.TemporaryDirectory() as folder:
        seen = interpret(
            graph, module.capture(x, Recorder(Path(folder), layer_sizes(graph.source.network, len(x))))
        )
        layers = dict(seen.layers)
    rows = judge_boxes("", graph, port, layers, seen.readings)
    problems = {name: one.reason for name, one in seen.troubles.items()}
    given = {*layers, *(row.output.partition(".")[0] for row in rows)}
    sources = {head.name: head.inputs[0] for head in graph.nodes if head.name in graph.outputs}
    if seen.unexplained and not problems:
        problems[""] = (
            f"its {seen.unexplained[0]} is no layer, nor boxes with their scores in a known convention"
        )
    for name in graph.outputs if not problems else ():
        if name not in given and not (graph.producers[name].op in HEADS and sources[name] in given):
            problems[name] = f"it has no tensor for layer {name}"
    for head in seen.lost_heads(decodable_heads(graph.source.network)):
        problems[f"{head.name}.kept"] = LOST_HEAD
    for reading in seen.readings if not any(row.is_failure for row in rows) else ():
        if (found := omissions(reading, profile)).is_inconsistent or found.highest_lost > HIGHEST_THRESHOLD:
            problems[f"{found.head}.kept"] = f"it {found}"
    rows += [Heading("", "", "", output=name).row("error", reason) for name, reason in problems.items()]
    return PartlyJudged(layers, [replace(row, place=None, where="") for row in rows])
