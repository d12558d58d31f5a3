"""Running a graph in 16 bits, with some nodes kept in float32.

A node in 16 bits rounds its inputs, its weights and its outputs. A kept one rounds nothing, so a tensor
stays in float32 only between two kept nodes.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.bounds import FLOAT32, Profile
from conformance.bounds.profile import SINGLE
from conformance.graph import Graph, Node
from conformance.graph.nodes import NoReference
from conformance.jobs.half.kernel import Kernel
from conformance.jobs.half.ranges import narrowed
from conformance.jobs.half.subject import Subject

Kept = frozenset[int]  # places among the graph's nodes
_FLOAT32 = FLOAT32.without_overflow()


def moves(node: Node) -> bool:
    return bool(node.own and node.own.moves)


def constants_of(graph: Graph, node: Node) -> list[str]:
    return [name for name in (*node.inputs, *node.optional.values()) if name in graph.constants]


@np.errstate(all="ignore")
def computed(graph: Graph, node: Node, values: Outputs, kernel: Kernel | None = None) -> dict[str, Array]:
    """By the reference, without its bounds. Raises `NoReference`."""
    expected = graph.expect(node, values, replace(_FLOAT32, probe=kernel or Kernel()))
    return {
        name: np.asarray(one.value) if one.value.dtype == one.dtype else one.rounded()
        for name, one in expected.items()
    }


@dataclass(eq=False)
class Emulator:
    subject: Subject
    profile: Profile
    _weights: dict[str, tuple[Array, bool]] = field(default_factory=dict)

    @cached_property
    def makers(self) -> dict[str, int]:
        return {name: place for place, node in enumerate(self.subject.graph.nodes) for name in node.outputs}

    @cached_property
    def readers(self) -> dict[str, list[int]]:
        graph, found = self.subject.graph, dict[str, list[int]]()
        for place, node in enumerate(graph.nodes):
            for name in graph.reads(node):
                found.setdefault(name, []).append(place)
        return found

    def before(self, place: int) -> set[int]:
        graph = self.subject.graph
        return {self.makers[name] for name in graph.reads(graph.nodes[place]) if name in self.makers}

    def after(self, place: int) -> set[int]:
        return {one for name in self.subject.graph.nodes[place].outputs for one in self.readers.get(name, ())}

    def spent(self, place: int, wanted: Collection[str]) -> set[str]:
        """The values that no node after this one reads."""
        node = self.subject.graph.nodes[place]
        names = {*self.subject.graph.reads(node), *node.outputs}
        return {name for name in names if self.readers.get(name, [place])[-1] == place} - set(wanted)

    @cached_property
    def without_overflow(self) -> "Emulator":
        """The same roundings in a format that reaches as far as float32."""
        wide = replace(self.profile.storage, max_exponent=SINGLE.max_exponent)
        accumulator = wide if self.profile.accumulator == self.profile.storage else SINGLE
        return Emulator(self.subject, replace(self.profile, storage=wide, accumulator=accumulator))

    def step(self, graph: Graph, place: int, values: Outputs, kept: Kept) -> tuple[dict[str, Array], Kernel]:
        """Nothing is made if an input is missing, or if 16 bits have given one a shape that does not fit."""
        node, kernel = graph.nodes[place], Kernel(None if place in kept else self.profile)
        if not all(name in values for name in graph.reads(node)):
            return {}, kernel
        read = {name: values[name] for name in graph.reads(node)}
        if kernel.profile:
            wide = [name for name in read if name not in self.makers or self.makers[name] in kept]
            read |= {name: kernel.rounded(read[name]) for name in wide}
            read |= {name: self._weight(name, kernel) for name in constants_of(graph, node)}
        try:
            made = computed(graph, node, read, kernel)
        except NoReference:
            return {}, kernel
        if moves(node) and any(one.dtype == np.float32 for one in read.values()):
            return made, kernel
        return {name: kernel.rounded(one) for name, one in made.items()}, kernel

    def _weight(self, name: str, kernel: Kernel) -> Array:
        if name not in self._weights:
            x = self.subject.graph.constants[name]
            stays = x.dtype != np.float32 or name in self.subject.never_narrowed
            self._weights[name] = (x, False) if stays else narrowed(x, self.profile)
        x, has_overflowed = self._weights[name]
        kernel.has_overflowed |= has_overflowed
        return x
