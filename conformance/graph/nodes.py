"""A network as calls on named values, and walking it."""

from collections import ChainMap
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import methodcaller
from typing import Any, TypeVar

import numpy as np

from conformance.arrays import Array
from conformance.bounds import FLOAT32, Expected, Profile
from conformance.dialects import DEFAULT_DIALECT, DialectName
from conformance.spec import Call

Value = TypeVar("Value")
Dims = tuple[int, ...]


class NoReference(Exception):
    """Nothing can be said of a node, or of it on these inputs. The message says why."""


@dataclass(frozen=True)
class Own:
    """The reference of a node that is no registered op."""

    # From its inputs by name, as arrays or bounded values, to its outputs. It may raise `NoReference`.
    expect: Callable[[Mapping[str, Any], Profile], dict[str, Expected]]
    moves: bool = False  # it computes nothing, so no fusion excuses a difference
    sums: bool = False  # it is a matrix product or a convolution, where a fusion starts


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    op: str
    inputs: tuple[str, ...]  # the op's positional tensors
    outputs: tuple[str, ...]  # its first outputs
    options: Mapping[str, Any]
    where: str  # in the user's file, such as a line
    kind: str  # what that file calls the op
    optional: Mapping[str, str] = field(default_factory=dict)  # the op's keyword tensors
    views: Mapping[str, Dims] = field(default_factory=dict)  # values that it reads in another shape
    dialect: DialectName = DEFAULT_DIALECT
    own: Own | None = None

    @property
    def label(self) -> str:
        return self.kind.strip("[]")


@dataclass(frozen=True, eq=False)
class Graph:
    nodes: Sequence[Node]  # each after those that it reads
    inputs: Mapping[str, Array]
    outputs: Sequence[str]  # what a verdict on the whole rests on
    constants: Mapping[str, Array]
    shapes: Mapping[str, Dims]  # a node's output is reshaped to this, where it is known
    types: Mapping[str, np.dtype[Any]] = field(default_factory=dict)  # that nodes work in; float32 by default
    unit: str = "node"  # what its users call a node
    source: Any = None  # what it was made from, for the mistakes of reading that
    fuses: bool = False  # a run may fuse nodes and still show the values between them

    @cached_property
    def producers(self) -> dict[str, Node]:
        return {name: node for node in self.nodes for name in node.outputs}

    @cached_property
    def positions(self) -> dict[Node, int]:
        return {node: position for position, node in enumerate(self.nodes)}

    def title(self, node: Node) -> str:
        return f"{self.unit} {node.name} ({node.kind}, {node.where})"

    def type_of(self, name: str, otherwise: np.dtype[Any]) -> np.dtype[Any]:
        """`otherwise` is for the output of a node whose own reference does not know it."""
        is_open = name in self.producers and self.producers[name].own
        return self.types.get(name, otherwise if is_open else np.dtype(np.float32))

    def reads(self, node: Node) -> list[str]:
        """The values other than constants."""
        return [name for name in (*node.inputs, *node.optional.values()) if name not in self.constants]

    def feeding(self, readers: Iterable[str], given: Collection[str] = ()) -> set[str]:
        """The nodes' outputs that these rest on, directly or through others, short of those `given`."""
        found: set[str] = set()
        waiting = list(readers)
        while waiting:
            for name in self.reads(self.producers[waiting.pop()]):
                if name in self.producers and name not in given and name not in found:
                    found.add(name)
                    waiting.append(name)
        return found

    def walk(
        self, inputs: Mapping[str, Value], step: Callable[[Node, dict[str, Value]], Mapping[str, Value]]
    ) -> Iterator[tuple[str, Value]]:
        """Apply `step` to each node and what it reads, keeping a value only while it is still needed."""
        last_reader = {name: node for node in self.nodes for name in self.reads(node)}
        values = dict(inputs)
        for node in self.nodes:
            made = step(node, {name: values[name] for name in self.reads(node)})
            yield from made.items()
            values |= made
            for name in {*self.reads(node), *made}:
                if last_reader.get(name, node) is node:
                    del values[name]

    def call(self, node: Node, values: Mapping[str, Any]) -> Call:
        """`values` are arrays or bounded ones, and may replace constants."""

        def tensor(name: str) -> Any:
            value = ChainMap(dict(values), self.constants)[name]  # type: ignore[arg-type]
            return value.reshape(*node.views[name]) if name in node.views else value

        given = {keyword: tensor(name) for keyword, name in node.optional.items()}
        return Call(node.op, tuple(map(tensor, node.inputs)), {**given, **node.options}, node.dialect)

    def expect(
        self, node: Node, values: Mapping[str, Any], profile: Profile, own: Mapping[str, Array] | None = None
    ) -> dict[str, Expected]:
        """`own` has the run's outputs of this node, for an op that shows its state in them."""
        if node.own:
            tensors = {name: values[name] if name in values else self.constants[name] for name in node.inputs}
            return node.own.expect(tensors, profile)
        call = self.call(node, values)
        if own is not None:
            own = {
                key: own[name]
                for key, name in zip(call.op.outputs or (), node.outputs, strict=False)
                if name in own
            }
        return self.shaped(node, call.expect(profile, own))

    def expect_or_nothing(
        self, node: Node, values: Mapping[str, Any], profile: Profile
    ) -> dict[str, Expected]:
        try:
            return self.expect(node, values, profile)
        except NoReference:
            return {}

    def shaped(self, node: Node, results: Mapping[str, Expected]) -> dict[str, Expected]:
        """An op's results under the node's names and, if they have that size, in its shapes."""
        named = dict(zip(node.outputs, results.values(), strict=False))
        for name, one in named.items():
            shape = self.shapes.get(name, one.value.shape)
            if shape != one.value.shape and np.prod(shape) == one.value.size:
                named[name] = one.moved(methodcaller("reshape", shape))
        return named

    def reference_step(self, node: Node, values: Mapping[str, Array]) -> dict[str, Array]:
        return {name: one.rounded() for name, one in self.expect(node, values, FLOAT32).items()}

    def reference_outputs(self) -> Iterator[tuple[str, Array]]:
        """The reference as one run: each node from the rounded outputs of those before it."""
        return self.walk(self.inputs, self.reference_step)


def as_graph(work: Call | Graph) -> Graph | None:
    """A call of an op that is a whole network stands for that network."""
    return work if isinstance(work, Graph) else work.op.graph and work.op.graph(work)
