"""What a port returned for the nodes of a graph, each on its own inputs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count
from typing import Any

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.bounds import Expected, Profile
from conformance.bounds.profile import FORMATS
from conformance.graph import Graph, Node
from conformance.judge.causes.catalogue import Misreading, Suspect, suspects_for
from conformance.judge.causes.observations import CallObservation, Observation, Prediction, conforms, words_in
from conformance.spec import OPS


@dataclass(eq=False, kw_only=True)
class NodeObservation(Observation):
    """Nothing is kept of its tensors, which may be large."""

    graph: Graph
    shown: Outputs
    node: Node

    @property
    def suspects(self) -> Sequence[Suspect]:
        return (*suspects_for(self.origin.op), *suspects_for(None))

    @property
    def code_path(self) -> tuple[Any, ...]:
        return self.op, *words_in(self.node.options)

    def as_call(self) -> CallObservation:
        """With its outputs under the op's names and in the op's shapes."""
        return _NodeCall(
            op=self.op,
            is_wrong=self.is_wrong,
            profile=self.profile,
            is_own_code=True,
            make_call=lambda: self.graph.call(self.node, self._values(self.graph.reads(self.node))),
            returned=dict(
                zip(OPS[self.op].outputs or map(str, count()), self.outputs().values(), strict=False)
            ),
        )

    def outputs(self) -> Outputs:
        return self._values([name for name in self.node.outputs if name in self.shown])

    @cached_property
    def origin(self) -> Node:
        """The node at which its input took a wrong shape, or else this one."""
        node, graph = self.node, self.graph
        while misshapen := [
            name
            for name in graph.reads(node)
            if name in self.shown and name in graph.shapes and self.shown[name].shape != graph.shapes[name]
        ]:
            node = graph.producers[misshapen[0]]
        return node

    def expected(self) -> Prediction:
        if self.origin is not self.node:
            return {name: Expected.unspecified(self.graph.shapes[name]) for name in self.node.outputs}
        return self._under(self.graph, self.node)

    def predicted(self, suspect: Suspect) -> Prediction | None:
        """A node that only passes a wrong shape on fits any suspect, so its origin has to match first."""
        predicted = self._mistaken(suspect, self.origin)
        if not predicted or self.origin is self.node:
            return predicted
        if not conforms(self._values(self.origin.outputs), predicted):
            return None
        return self._mistaken(suspect, self.node) or self._under(self.graph, self.node)

    def _mistaken(self, suspect: Suspect, node: Node) -> Prediction | None:
        if isinstance(suspect, Misreading):
            other = _misread(suspect, self.graph)
            return self._under(other, other.producers[node.outputs[0]]) if other else None
        call = self.graph.call(node, self._values(self.graph.reads(node)))
        predicted = suspect.predict(call, self.profile) if node.op in suspect.ops else None
        return predicted and self.graph.shaped(node, predicted)

    def _under(self, graph: Graph, node: Node) -> Prediction:
        return graph.expect(node, self._values(graph.reads(node)), self.profile)

    def _values(self, names: Sequence[str]) -> dict[str, Array]:
        """Raises KeyError where the port gave none."""
        values = {
            name: self.graph.inputs[name] if name in self.graph.inputs else self.shown[name] for name in names
        }
        return {
            name: one.astype(self.graph.types.get(name, np.float32), copy=False)
            if one.dtype.name in FORMATS
            else one
            for name, one in values.items()
        }


class _NodeCall(CallObservation):
    @cached_property
    def whole(self) -> Prediction:
        whole = self.call.expect(self.profile, self.returned)
        self.returned = {
            name: y.reshape(whole[name].value.shape) if y.size == whole[name].value.size else y
            for name, y in self.returned.items()
        }
        return whole

    def outputs(self) -> Outputs:
        if not self.part:
            self.expected()  # which finds the shapes
        return super().outputs()


def observe_nodes(
    graph: Graph, shown: Outputs, wrong: Mapping[str, bool], profile: Profile
) -> Iterator[NodeObservation]:
    """`wrong` says of each output that was judged whether it is wrong."""
    for node in graph.nodes:
        judged = [wrong[name] for name in node.outputs if name in wrong]
        if judged and all(name in shown or name in graph.inputs for name in graph.reads(node)):
            one = NodeObservation(
                op=node.op, is_wrong=any(judged), profile=profile, graph=graph, shown=shown, node=node
            )
            if one.is_wrong or one.origin is node:
                yield one


@lru_cache(maxsize=1)  # each is as large as the model
def _misread(suspect: Misreading, graph: Graph) -> Graph | None:
    return suspect.change(graph)
