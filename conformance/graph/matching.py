"""Which of a port's tensors is which node's output, by value and order alone.

Each node is computed from the tensors matched so far, and takes the nearest tensor. Where none is close, the
node is wrong or missing, or one that it reads has the wrong tensor; what the reader then gives tells which.
No verdict rests on a match being right: whatever is matched is still judged.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from conformance.arrays import Array
from conformance.graph.candidates import Candidates, View, distance
from conformance.graph.capture import Capture
from conformance.graph.nodes import Graph, Node
from conformance.progress import Progress, no_progress

_CLEARLY = 2  # times nearer
_MOST_HIDDEN = 30  # how much smaller a node's change can be than its input's
_ORDER_PENALTY = 0.02  # for each tensor that a match passes over
_NEAREST, _NEXT, _ALL = 3, 8, 48  # how many other tensors are tried for an input
_PATIENCE = 6  # fruitless searches in a row, after which only nodes without weights start one
_FORECASTS = 3


@dataclass(frozen=True)
class Match:
    view: View
    distance: float  # from what the node gives on the tensors matched before it


def match_tensors(
    graph: Graph,
    capture: Capture,
    close: float,
    optional: Collection[str] = (),
    progress: Progress = no_progress,
) -> dict[str, Match]:
    """By output. Rounding stays within the distance `close`, as must the match of an `optional` output."""
    search = _Search(graph, Candidates(capture), close, optional, values=dict(graph.inputs))
    last_reader = {name: node for node in graph.nodes for name in graph.reads(node)}
    for place, node in enumerate(graph.nodes):
        search.step(place)
        for name in {*graph.reads(node), *node.outputs}:
            if last_reader.get(name, node) is node:
                del search.values[name]
                search.expected.pop(name, None)
        progress("matching", place + 1, len(graph.nodes))
    return search.matches


@dataclass
class _Search:
    graph: Graph
    candidates: Candidates
    close: float
    optional: Collection[str]
    values: dict[str, Array]  # that later nodes read: the port's, or else the reference's
    expected: dict[str, Array] = field(default_factory=dict)
    matches: dict[str, Match] = field(default_factory=dict)
    taken: dict[str, set[str]] = field(default_factory=dict)  # by output: its tensor and the copies of it
    confirmed: set[str] = field(default_factory=set)  # outputs from which a reader's tensor follows
    forecast: dict[str, dict[View, float]] | None = None
    forecasts: int = 0
    fruitless: int = 0
    is_ordered: bool = True  # no close match has come before a tensor that it reads

    def step(self, place: int) -> None:
        node = self.graph.nodes[place]
        (name,) = node.outputs
        value = self._computed(node, {})
        match = self._closest(node, value)
        if not match and name not in self.optional and self.candidates.sketches(value.shape):
            value = self._with_other_inputs(place, value)
            match = self._closest(node, value) or self._likeliest(place, value)
        self.values[name] = self.expected[name] = value
        if not match:
            return
        if match.distance <= self.close:
            self.is_ordered &= self.candidates.position[match.view.tensor] >= self._start(node)
            if not self._is_copy(name, match.view):
                self.confirmed.update(self._chain(one)[-1] for one in self.graph.reads(node))
        self._assign(name, match.view, match.distance)

    def _computed(self, node: Node, changes: Mapping[str, Array]) -> Array:
        values = {name: changes.get(name, self.values[name]) for name in self.graph.reads(node)}
        return self.graph.reference_step(node, values)[node.outputs[0]]

    def _load(self, view: View) -> Array:
        with np.errstate(all="ignore"):
            return self.candidates.load(view).astype(np.float32, copy=False)

    def _assign(self, name: str, view: View | None, found: float) -> None:
        if view is None:
            del self.matches[name], self.taken[name]
        else:
            self.matches[name], self.taken[name] = Match(view, found), self.candidates.copies(view)
        if name in self.values:
            self.values[name] = self._load(view) if view else self.expected[name]
        # A forecast that lacks a gross mistake says nothing of the nodes after it.
        if found > _MOST_HIDDEN * self.close and self.forecasts < _FORECASTS and self._is_sparse:
            self.forecast = None

    @property
    def _is_sparse(self) -> bool:
        return self.candidates.capture.outputs is None or not self.is_ordered

    def _start(self, node: Node) -> int:
        """The position of the last tensor that it reads."""
        read = (self.matches[name].view.tensor for name in self.graph.reads(node) if name in self.matches)
        return max(map(self.candidates.position.__getitem__, read), default=-1)

    def _closest(self, node: Node, value: Array) -> Match | None:
        distances = self.candidates.distances(value)
        least = min(distances.values(), default=math.inf)
        if least > self.close:
            return None
        # A sketch may miss the few elements that an activation changes.
        rivals = {view: found for view, found in distances.items() if found <= _CLEARLY * least}
        if len(rivals) > 1:
            rivals = {view: distance(self.candidates.load(view), value) for view in rivals}
        used, start = {match.view.tensor for match in self.matches.values()}, self._start(node)
        position = self.candidates.position
        best = min(rivals, key=lambda one: (rivals[one], position[one.tensor] < start, one.tensor in used))
        return Match(best, rivals[best])

    def _free(self, place: int, value: Array) -> dict[View, float]:
        """The tensors that no node has, and that no later node is clearly nearer to."""
        taken = set[str]().union(*self.taken.values())
        free = {
            view: one for view, one in self.candidates.distances(value).items() if view.tensor not in taken
        }
        reserved = self._reserved(place) if free else {}
        return {
            view: one for view, one in free.items() if _CLEARLY * reserved.get(view.tensor, math.inf) > one
        }

    def _reserved(self, place: int) -> dict[str, float]:
        """Each later node's nearest tensor, were the port right from here on."""
        if self.forecast is None:
            self.forecasts += 1
            graph = self.graph
            rest = Graph(graph.nodes[place:], {}, (), graph.constants, graph.shapes, graph.types)
            ahead = rest.walk(self.values, rest.reference_step)
            self.forecast = {name: self.candidates.distances(value) for name, value in ahead}
        reserved: dict[str, float] = {}
        for node in self.graph.nodes[place + 1 :]:
            if distances := self.forecast[node.outputs[0]]:
                view = min(reversed(distances), key=distances.__getitem__)
                reserved[view.tensor] = min(distances[view], reserved.get(view.tensor, math.inf))
        return reserved

    def _likeliest(self, place: int, value: Array) -> Match | None:
        free = self._free(place, value)
        start = self._start(self.graph.nodes[place]) if self.is_ordered else -1
        later = [view for view in free if self.candidates.position[view.tensor] > start]
        if not later and self._is_sparse:
            later = list(free)
        penalty = _ORDER_PENALTY * self.is_ordered
        ranked = {view: free[view] * (1 + penalty * rank) for rank, view in enumerate(later)}
        best = min(ranked, key=ranked.__getitem__, default=None)
        return Match(best, free[best]) if best else None

    def _with_other_inputs(self, place: int, value: Array) -> Array:
        """The node's value, after giving one of its inputs the tensor that explains it best, if one does."""
        node = self.graph.nodes[place]
        if self.fruitless >= _PATIENCE and len(self.graph.reads(node)) < len(node.inputs):
            return value
        least = before = min(self.candidates.distances(value).values())
        best = None
        for names, view in self._other_inputs(node, before):
            other = self._load(view) if view else self.expected[names[0]]
            trial = self._computed(node, {names[0]: other})
            # A node that changes little would otherwise be explained by its own output.
            excluded = self.candidates.copies(view) if view else ()
            distances = self.candidates.distances(trial)
            found = min((one for at, one in distances.items() if at.tensor not in excluded), default=math.inf)
            is_settled = names[-1] in self.matches and self.matches[names[-1]].distance <= self.close
            if found < least and _CLEARLY * found < before and (found <= self.close or not is_settled):
                least, best, value = found, (names, view, distance(other, self.expected[names[0]])), trial
                if found <= self.close:
                    break
        self.fruitless = 0 if best else self.fruitless + 1
        for name in best[0] if best else ():
            assert best
            self._assign(name, *best[1:])
        return value

    def _other_inputs(self, node: Node, error: float) -> Iterator[tuple[list[str], View | None]]:
        """An input with the outputs that it is a copy of, and another tensor for them, or none."""
        taken = set[str]().union(*self.taken.values())
        for name in dict.fromkeys(self.graph.reads(node)):
            if name in self.graph.inputs:
                continue
            chain, distances = self._chain(name), self.candidates.distances(self.values[name])
            plausible = [view for view, found in distances.items() if 0 < found <= _MOST_HIDDEN * error]
            origin = self.matches.get(chain[-1])
            is_doubtful = not origin or origin.distance > self.close
            if origin and is_doubtful and len(chain) == 1:
                yield chain, None
            free = [view for view in plausible if view.tensor not in taken]
            if chain[-1] not in self.confirmed:
                yield from ((chain, view) for view in self._few(chain[-1], free, distances))
            if len(chain) > 1:
                yield from (([name], view) for view in self._few(name, free, distances))
            # A copy may be of the wrong output, and a node may have been left out.
            if is_doubtful or len(chain) > 1:
                others = [view for view in reversed(plausible) if view.tensor in taken]
                own = {match.view for match in self.matches.values()}
                yield from (([name], view) for view in [one for one in others if one in own][:_NEXT])

    def _few(self, name: str, views: list[View], distances: Mapping[View, float]) -> list[View]:
        if not self.is_ordered:
            return sorted(views, key=distances.__getitem__)[: _NEXT if self.fruitless else _ALL]
        start = self._start(self.graph.producers[name])
        following = [view for view in views if self.candidates.position[view.tensor] > start][:_NEXT]
        is_settled = name in self.matches and self.matches[name].distance <= self.close
        return list(
            dict.fromkeys(following + sorted(views, key=distances.__getitem__)[: _NEAREST * (not is_settled)])
        )

    def _is_copy(self, name: str, view: View) -> bool:
        sources = self.graph.reads(self.graph.producers[name])
        return len(sources) == 1 and view.tensor in self.taken.get(sources[0], ())

    def _chain(self, name: str) -> list[str]:
        """The output, and in turn those that it only copies."""
        chain = [name]
        while chain[-1] in self.matches and self._is_copy(chain[-1], self.matches[chain[-1]].view):
            chain += self.graph.reads(self.graph.producers[chain[-1]])
        return chain
