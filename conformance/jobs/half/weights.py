"""The ranges of each node's weights and constants, which need no input."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from conformance.arrays import Array
from conformance.jobs.half.emulator import constants_of
from conformance.jobs.half.ranges import Range
from conformance.jobs.half.subject import Subject

_HUGE = 1e9


@dataclass(frozen=True)
class Weight:
    name: str
    range: Range
    is_folded: bool
    is_emulated: bool  # or else it is the other form, with batch norm folded or without
    stands_for_infinity: bool  # a mask or a limit, whose overflow may do no harm


def weights_of(subject: Subject) -> list[list[Weight]]:
    """For each node."""
    return [list(_of_node(subject, place)) for place in range(len(subject.graph.nodes))]


def _of_node(subject: Subject, place: int) -> Iterator[Weight]:
    graph, others = subject.graph, subject.other_weights.get(place, {})
    node = graph.nodes[place]
    multiplies = node.own is None or node.own.sums
    for name in dict.fromkeys([*constants_of(graph, node), *others]):
        x = others[name] if name in others else graph.constants[name]
        if x.dtype == np.float32 and x.size and name not in subject.never_narrowed:
            is_limit = not multiplies and _is_one_extreme(x)
            yield Weight(name, Range.of(x), name in subject.folded, name not in others, is_limit)


def _is_one_extreme(x: Array) -> bool:
    low, high = x.min(), x.max()
    extreme = low if -low > high else high
    return bool((extreme < 0 or extreme >= _HUGE) and ((x == extreme) | (x == 0)).all())
