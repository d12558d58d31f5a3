"""A model on its inputs, as the rest of the job sees it, whatever file it came from."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from conformance.arrays import Outputs
from conformance.graph import Graph
from conformance.judge.detections import Agreement


@dataclass(frozen=True, eq=False)
class Input:
    name: str
    graph: Graph  # with the subject's nodes, in the same places
    # For a detector: adds what the float32 outputs and the emulated ones detect.
    detect: Callable[[Agreement, Outputs, Outputs], Agreement] | None = None


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    graph: Graph
    inputs: Sequence[Callable[[], Input]]  # read when they are needed, as there may be many
    # By a node's place: its weights in the form that is not emulated, with batch norm folded or without.
    other_weights: Mapping[int, Outputs] = field(default_factory=dict)
    folded: Collection[str] = ()  # among those and the graph's constants
    never_narrowed: Collection[str] = ()  # constants that are float32 in any model, such as a resize's scales
    holders: Mapping[str, str] = field(default_factory=dict)  # the nodes that constants are, in the file
    unnamed: Collection[str] = ()  # nodes that go by their output's name
    has_weights: bool = True
    notes: Sequence[str] = ()
