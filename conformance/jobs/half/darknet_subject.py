"""A darknet network, with batch norm folded into its weights as every 16-bit runtime has it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.dialects import DialectName
from conformance.frameworks.darknet import Layer, Network, read_network
from conformance.frameworks.darknet.boxes.heads import Decoded, Head, decodable_heads
from conformance.frameworks.darknet.cfg.rules.weighted import STATISTICS
from conformance.frameworks.darknet.detections import detections_in
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.frameworks.darknet.graph import check_runnable, to_graph
from conformance.frameworks.darknet.weights import read_weights
from conformance.graph import Graph, Node
from conformance.jobs.audit.darknet_tensors import folded
from conformance.jobs.half.subject import Input, Subject
from conformance.jobs.model.detecting import with_sample
from conformance.jobs.model.inputs import Sample, input_files, read_input
from conformance.judge.detections import Agreement

_FOLDED = "folded "


def darknet_subject(
    cfg: Path, weights: Path | None, inputs: Sequence[Path], dialect: DialectName | None
) -> Subject:
    network = read_network(cfg, dialect)
    check_runnable(network, network.time_steps)
    files = input_files(inputs)
    for file in files:  # a bad file is better found now
        read_input(file, network)
    blank = np.zeros((network.time_steps, *network.input_shape), np.float32)
    if weights is None:
        return Subject(cfg.name, to_graph(network, [], blank), [], has_weights=False)
    stored = read_weights(weights, network)
    used, unused = zip(*map(partial(_folding, network), network.layers, stored), strict=True)
    graph = partial(_graph, network, used)
    empty = graph(blank)

    def read(file: Path) -> Input:
        sample, heads = Sample.of(read_input(file, network), file.name, file), decodable_heads(network)
        return Input(file.name, graph(sample.x), partial(_detect, heads, sample) if heads else None)

    return Subject(
        cfg.name,
        empty,
        [partial(read, file) for file in files],
        {place: {f"{place}.{name}": x for name, x in one.items()} for place, one in enumerate(unused)},
        {name for name in empty.constants if _FOLDED in name},
        notes=[f"dialect {network.dialect} ({network.dialect_reason})"],
    )


def _folding(network: Network, layer: Layer, stored: Outputs) -> tuple[Outputs, Outputs]:
    """The tensors that are used, and those that folding replaces. Each sublayer has its own batch norm."""
    used, unused = dict(stored), dict[str, Array]()
    for prefix in (name.removesuffix("weights") for name in stored if name.endswith("weights")):
        if prefix + STATISTICS[0] in stored and not layer.options.get("train"):
            own = {name: used.pop(prefix + name) for name in ("weights", "biases", *STATISTICS)}
            unused |= {prefix + name: x for name, x in own.items()}
            made = folded(layer, own, DIALECTS[network.dialect])
            used |= {_FOLDED + prefix + name: x for name, x in made.items()}
    return used, unused


def _graph(network: Network, weights: Sequence[Outputs], x: Array) -> Graph:
    graph = to_graph(network, weights, x)
    renamed = {name.replace(_FOLDED, ""): name for name in (*graph.constants, *graph.producers)}

    def reading(node: Node) -> Node:
        optional = {keyword: renamed[name] for keyword, name in node.optional.items() if name in renamed}
        return replace(node, inputs=tuple(renamed.get(name, name) for name in node.inputs), optional=optional)

    return replace(graph, nodes=list(map(reading, graph.nodes)))


def _detect(heads: Sequence[Head], sample: Sample, so_far: Agreement, *runs: Outputs) -> Agreement:
    exact, narrow = (
        detections_in(Decoded.of(heads, {head.source: head.input(run[head.name]) for head in heads}))
        for run in runs
    )
    return with_sample(so_far, heads[0].network, sample, exact, narrow)
