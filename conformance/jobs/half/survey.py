"""The float32 run and the emulated one side by side: each node's range, and its share of the change."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from conformance.arrays import Array, Floats, Outputs
from conformance.bounds.blocks import BLOCK_ELEMENTS
from conformance.graph import Graph, Node
from conformance.graph.nodes import NoReference
from conformance.jobs.half.changes import Change, severity
from conformance.jobs.half.emulator import Emulator, Kept, computed, constants_of, moves
from conformance.jobs.half.kernel import Inside, Kernel
from conformance.jobs.half.ranges import Range
from conformance.jobs.half.trials import Baseline, Decision, Run

_MASKED = -9000.0  # masks are −10,000 or less, and the error of what they hide goes no further


@dataclass(frozen=True)
class Seen:
    """Of one node. The ranges are those of the float32 run, and are taken only while nothing is kept."""

    output: Range = field(default_factory=Range)
    inside: Inside = field(default_factory=Inside)
    given: float = 0.0  # the largest of the graph's inputs that it reads
    turns_infinite: bool = False  # or NaN, or fails, in the emulated run, from inputs that had not
    ties: int = 0  # near ties that the emulated run decided otherwise
    obstacle: str = ""  # why it could not be run, if the fault is its own
    was_run: bool = False

    def __add__(self, other: "Seen") -> "Seen":
        return Seen(
            self.output + other.output,
            self.inside + other.inside,
            max(self.given, other.given),
            self.turns_infinite or other.turns_infinite,
            self.ties + other.ties,
            self.obstacle or other.obstacle,
            self.was_run or other.was_run,
        )


@dataclass(frozen=True, eq=False)
class Survey:
    """Of one input."""

    baseline: Baseline
    narrow: Outputs
    seen: Sequence[Seen]
    changes: Mapping[str, Change]
    blame: Floats  # by node: its part of the squares of the outputs' changes

    @property
    def severity(self) -> float:
        return severity(self.changes)


def survey(emulator: Emulator, graph: Graph, kept: Kept, *, blames: bool = True) -> Survey:
    walk = _Walk(emulator, graph, kept, blames)
    seen = [walk.step(place, node) for place, node in enumerate(graph.nodes)]
    outputs = {name: walk.exact[name] for name in graph.outputs if name in walk.exact}
    parts = {name: walk.exact[name] for name in _parts(graph, walk.sizes) if name not in outputs}
    baseline = Baseline(graph, outputs, parts, walk.decisions)
    if walk.has_overflowed:
        rounded = Run.start(emulator.without_overflow, baseline).changes(Kept())
        baseline = replace(baseline, noise={name: one.worst for name, one in rounded.items()})
    changes = baseline.changes(walk.narrow)
    blame = _blame(graph, walk.sources, {name: changes[name].rms ** 2 for name in outputs})
    return Survey(baseline, walk.narrow, seen, changes, blame)


class _Walk:
    def __init__(self, emulator: Emulator, graph: Graph, kept: Kept, blames: bool) -> None:
        self.emulator, self.graph, self.kept, self.blames = emulator, graph, kept, blames
        self.exact, self.narrow = dict(graph.inputs), dict(graph.inputs)
        self.wanted = {*graph.outputs, *_parts(graph)}
        self.sizes: dict[str, int] = {}  # of the tensors of floats, and the masks, that nodes move
        self.errors: dict[str, float] = {}  # sums of squares
        self.spoilt: set[str] = set()
        self.decisions: dict[int, Decision] = {}
        # By node: how much of its outputs' error each input brings; "" stands for its own.
        self.sources: list[dict[str, float]] = [{} for _ in graph.nodes]
        self.has_overflowed = False

    def step(self, place: int, node: Node) -> Seen:
        names, seen = self.graph.reads(node), Seen()
        if all(name in self.exact for name in names):
            try:
                seen = self._both(place, node, {name: self.exact[name] for name in names})
            except NoReference as error:
                seen = Seen(obstacle=str(error))
        for name in self.emulator.spent(place, self.wanted):
            self.exact.pop(name, None)
            self.narrow.pop(name, None)
        return seen

    def _both(self, place: int, node: Node, read: Outputs) -> Seen:
        watcher, ties = Kernel(watches=not self.kept), 0
        exact = computed(self.graph, node, read, watcher)
        narrow, kernel = self.emulator.step(self.graph, place, self.narrow, self.kept)
        self.has_overflowed |= kernel.has_overflowed
        if decision := Decision.of(node, read, exact):
            self.decisions[place] = decision
            if decision.is_near_tie(self.narrow):
                changes = (Change.of(x, narrow.get(name)) for name, x in decision.made.items())
                ties = sum(round(one.rms * one.count) + bool(one.lost) for one in changes)
                narrow |= decision.made
        spoilt = {name for name, x in exact.items() if _is_spoilt(x, narrow.get(name))}
        self.spoilt |= spoilt
        if self.blames:
            self.errors |= {name: _distance({name: x}, narrow) for name, x in exact.items()}
        if any(self.errors.get(name) for name in exact):
            self.sources[place] = self._sources(node, read, exact, narrow)
        self.exact |= exact
        self.narrow |= narrow
        floats = [x for x in exact.values() if x.dtype == np.float32 and watcher.watches]
        if moves(node):
            constants = {name: self.graph.constants[name] for name in constants_of(self.graph, node)}
            tensors = {**read, **exact, **constants}
            self.sizes |= {name: x.size for name, x in tensors.items() if x.dtype.kind in "fb"}
        given = (x for name, x in read.items() if name in self.graph.inputs and x.dtype == np.float32)
        return Seen(
            sum(map(Range.of, floats), Range()),
            watcher.inside,
            max((Range.of(x).largest for x in given), default=0.0),
            bool(spoilt) and not self.spoilt.intersection(read),
            ties,
            was_run=True,
        )

    def _sources(self, node: Node, read: Outputs, exact: Outputs, narrow: Outputs) -> dict[str, float]:
        """Bring in one emulated input after another, in float32. What is left is the node's own rounding."""
        carriers = {name: self.errors[name] for name in read if self.errors.get(name)}
        if moves(node) and carriers:
            return carriers
        found, values, last = {}, dict(read), exact
        for name in carriers:
            values[name] = self.narrow[name]
            try:
                following = computed(self.graph, node, values)
            except NoReference:
                return carriers
            found[name], last = _distance(last, following), following
        return found | {"": _distance(last, narrow)}


def _is_spoilt(exact: Array, narrow: Array | None) -> bool:
    if narrow is None or narrow.shape != exact.shape:
        return True
    return not np.isfinite(narrow).all() and bool((np.isfinite(exact) & ~np.isfinite(narrow)).any())


def _distance(exact: Outputs, other: Outputs) -> float:
    """The sum of the squares of the finite differences."""
    alike = (name for name, x in exact.items() if name in other and other[name].shape == x.shape)
    return sum(_squares(exact[name], other[name]) for name in alike if exact[name].dtype.kind == "f")


@np.errstate(all="ignore")
def _squares(exact: Array, other: Array) -> float:
    exact, other, total = exact.reshape(-1), other.reshape(-1), 0.0
    is_masked = exact.min(initial=0) < _MASKED < exact.max() < -_MASKED / 10 if exact.size else False
    for start in range(0, exact.size, BLOCK_ELEMENTS):
        block = slice(start, start + BLOCK_ELEMENTS)
        difference = other[block] - exact[block]
        squares = float(difference @ difference)
        if is_masked or not math.isfinite(squares):
            counts = np.isfinite(difference) & ~(is_masked & (exact[block] < _MASKED))
            squares = float(np.square(difference[counts], dtype=float).sum())
        total += squares
    return total


def _blame(graph: Graph, sources: Sequence[Mapping[str, float]], at_outputs: Mapping[str, float]) -> Floats:
    """From the outputs back, each node divides what reaches it as its own error was divided."""
    owed, blame = dict(at_outputs), np.zeros(len(graph.nodes))
    for place, node in reversed(list(enumerate(graph.nodes))):
        due, total = sum(owed.pop(name, 0.0) for name in node.outputs), sum(sources[place].values())
        for name, error in sources[place].items() if total else ():
            owed[name] = owed.get(name, 0.0) + due * error / total
        blame[place] = owed.pop("", 0.0)
    return blame


def _parts(graph: Graph, sizes: Mapping[str, int] | None = None) -> Iterator[str]:
    """What the outputs are only rearranged from; given the tensors' `sizes`, what they hold the whole of."""
    waiting, found = list(graph.outputs), set[str]()
    while waiting:
        node = graph.producers.get(name := waiting.pop())
        if not node or not moves(node):
            continue
        read = graph.reads(node)
        if sizes is not None:
            # A choice by a mask, or a row of a table, leaves values out.
            if sum(sizes.get(one, 0) for one in node.inputs) != sizes.get(name):
                continue
            read = [one for one in read if one in sizes]
        waiting += set(read) - found
        yield from set(read) - found
        found.update(read)
