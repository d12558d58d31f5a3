"""A node that may not have read the values that the run shows for its inputs.

A runtime can fuse nodes and still compute the tensors between them, only to show them. The fused node then
rests on values that are as far from the shown ones as two correct runs are from each other.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from conformance.arrays import Array, Floats, Outputs
from conformance.bounds import Bounded, Expected, Profile
from conformance.bounds.profile import FORMATS, PEAK
from conformance.graph.emulation import RMS_OF_TYPICAL
from conformance.graph.nodes import Graph, Node
from conformance.graph.values import as_stored, carried, is_exact

_MOST_FUSED = 12  # a layer norm, written out, has nine nodes
_OTHER_KERNEL = 2  # a fused kernel may have this many times the error of the one that is shown
_ENOUGH_VALUES = 64


@dataclass
class Fusion:
    graph: Graph
    shown: Outputs
    profile: Profile
    mends: bool  # where a shown value is itself wrong, take it that the right one was read
    _read: dict[str, Array | Bounded] = field(default_factory=dict)
    _has_mended: bool = False

    def expect(self, node: Node, inputs: Mapping[str, Array | Bounded]) -> dict[str, Expected] | None:
        """None if that leaves the node's inputs as they are."""
        moves = bool(node.own and node.own.moves)
        if moves and not self.mends:
            return None
        for earlier in self._before(node, only_direct=moves):
            self._loosen(earlier)
        if not self._read or (self.mends and not self._has_mended):
            return None
        typical = self.graph.expect(node, {**inputs, **self._read}, self.profile.typical())
        return {
            name: replace(
                one,
                bound=PEAK * one.bound,
                alternatives=tuple((value, PEAK * bound) for value, bound in one.alternatives),
                typical=None if self.mends else partial(np.asarray, one.bound),
                slack=True,
                magnitude=None,
            )
            for name, one in typical.items()
        }

    def _before(self, node: Node, *, only_direct: bool) -> list[Node]:
        """The nearest nodes that it rests on, as far back as a matrix product; in the graph's order."""
        found, waiting = list[Node](), [node]
        while waiting and len(found) < _MOST_FUSED:
            for name in self.graph.reads(waiting.pop(0)):
                earlier = self.graph.producers.get(name)
                if earlier and name in self.shown and earlier not in found and self._is_at_hand(earlier):
                    found.append(earlier)
                    waiting += [earlier] * (not only_direct and not (earlier.own and earlier.own.sums))
        return sorted(found, key=self.graph.positions.__getitem__)

    def _is_at_hand(self, node: Node) -> bool:
        return all(name in self.shown or name in self.graph.inputs for name in self.graph.reads(node))

    def _decodes(self, node: Node) -> bool:
        """Fused, a code is scaled and then shifted, with errors that the plain formula does not show."""
        source = self.graph.types.get(node.inputs[0]) if node.inputs else None
        return source is not None and source.kind in "iu"

    def _shown(self, name: str) -> Array | Bounded:
        graph = self.graph
        if name in graph.inputs:
            return graph.inputs[name]
        stored = self.shown[name]
        return as_stored(stored, graph.type_of(name, stored.dtype), self.profile).value

    @np.errstate(all="ignore")
    def _loosen(self, node: Node) -> None:
        typical = self.profile.typical()
        shown = {name: self._shown(name) for name in self.graph.reads(node)}
        values = {name: self._read.get(name, one) for name, one in shown.items()}
        is_loose = not self.mends and self._read.keys() & values.keys()
        alone = self.graph.expect_or_nothing(node, shown, typical) if is_loose else {}
        for name, right in self.graph.expect_or_nothing(node, values, typical).items():
            if name not in self.shown:
                continue
            centre, bound = self.shown[name].astype(np.float64), carried(right, typical).radius
            if centre.shape != right.value.shape:
                is_wrong = np.bool_(True)
            else:
                is_near = np.abs(centre - right.value) <= PEAK * bound
                is_wrong = ~(is_near | (centre == right.value) | np.isinf(bound) | np.isnan(right.value))
            if self.mends and is_wrong.any():
                self._has_mended = True
                centre = right.value if is_wrong.all() else np.where(is_wrong, right.value, centre)
                if is_exact(right):
                    self._read[name] = right.rounded()
                    continue
            if right.dtype.name in FORMATS and centre.shape == bound.shape and bound.any():
                unit = Bounded.of(0.0, typical.for_type(right.dtype))
                own = alone.get(name, right)
                is_measured = not (self.mends or is_wrong.any() or self._decodes(node))
                radius = _as_measured(centre, own) if is_measured else own.bound
                brought = np.sqrt(np.fmax(right.bound**2 - own.bound**2, 0))  # by its inputs
                # Both what was shown and what was read have the node's own error.
                self._read[name] = unit.like(centre, np.hypot(brought, math.sqrt(2) * radius))
            elif self.mends and is_wrong.any():
                self._read[name] = centre.astype(right.dtype)


def _as_measured(shown: Floats, right: Expected) -> Floats:
    """A typical radius allows for the worst of kernels. The shown errors tell how good this one is."""
    shares = ((shown - right.value) / right.bound)[np.isfinite(right.bound) & (right.bound > 0)]
    if shares.size < _ENOUGH_VALUES:
        return right.bound
    scale = _OTHER_KERNEL * math.sqrt(np.mean(shares**2)) / RMS_OF_TYPICAL
    return np.fmin(right.bound, scale * right.bound + right.profile.storage.unit * np.abs(right.value))
