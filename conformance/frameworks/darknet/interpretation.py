"""A port's tensors once they have a meaning, and what follows from its layers."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.frameworks.darknet.boxes.heads import Decoded, Head
from conformance.frameworks.darknet.boxes.reading import Reading
from conformance.frameworks.darknet.graph import INPUT
from conformance.graph import Graph
from conformance.graph.candidates import View
from conformance.graph.capture import Capture
from conformance.graph.matching import Match
from conformance.spec import Outcome

LOST_HEAD = "its outputs have nothing of this head, and something of the others"


@dataclass(frozen=True, eq=False)
class Layers(Mapping[str, Array]):
    """A port's tensors in the layers' shapes, each read when it is asked for."""

    capture: Capture
    matches: Mapping[str, Match]
    ends: Outputs = field(default_factory=dict)  # taken from its outputs

    def __getitem__(self, name: str) -> Array:
        if name in self.ends:
            return self.ends[name]
        view = self.matches[name].view
        return view.of(self.capture.load(view.tensor))

    def __contains__(self, name: object) -> bool:
        return name in self.ends or name in self.matches

    def __iter__(self) -> Iterator[str]:
        return iter({**self.matches, **self.ends})

    def __len__(self) -> int:
        return len({*self.matches, *self.ends})


@dataclass(frozen=True, eq=False)
class Interpretation:
    layers: Outputs
    tensors: Mapping[str, str] = field(default_factory=dict)  # by layer, the port's name for it
    matches: Mapping[str, Match] = field(default_factory=dict)
    ends: Mapping[str, View | None] = field(default_factory=dict)  # the layers that are outputs of the port
    readings: Sequence[Reading] = ()
    unexplained: Sequence[str] = ()  # outputs
    troubles: Mapping[str, Outcome] = field(default_factory=dict)

    @property
    def outcome(self) -> Outcome:
        return Outcome("ran", self.layers, troubles=self.troubles)

    def lost_heads(self, heads: Sequence[Head]) -> list[Head]:
        """Those that are in none of its outputs, though others are."""
        if self.unexplained or any(one.is_list for one in self.readings):
            return []
        decoded = {heads[place] for one in self.readings for place in np.unique(one.table.head_of(one.rows))}
        lost = [one for one in heads if one not in decoded and not {one.name, one.source} & self.ends.keys()]
        return lost if len(lost) < len(heads) else []


def estimates(graph: Graph, given: Outputs, names: Collection[str]) -> dict[str, Array]:
    """These layers: the port's, or else the reference's on the nearest that the port gives."""
    missing = {name for name in names if name not in given}
    missing |= graph.feeding(missing, given)
    part = replace(graph, nodes=[node for node in graph.nodes if node.name in missing])
    read = {name for node in part.nodes for name in graph.reads(node)} - missing - {INPUT}
    with np.errstate(all="ignore"):
        start = {**graph.inputs, **{name: given[name].astype(np.float32) for name in read}}
    found = {name: value for name, value in part.walk(start, graph.reference_step) if name in names}
    return {name: found[name] if name in found else given[name] for name in names}


def table_of(graph: Graph, heads: Sequence[Head], layers: Outputs) -> Decoded:
    """What darknet would decode from the port's layers."""
    undone = {
        head.source: head.input(layers[head.name])
        for head in heads
        if head.name in layers and head.source not in layers
    }
    return Decoded.of(
        heads, estimates(graph, layers, {head.source for head in heads} - undone.keys()) | undone
    )
