"""Emulated runs that are held to a float32 run made before."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.graph import Graph, Node
from conformance.jobs.half.changes import BROKEN, Change, severity
from conformance.jobs.half.emulator import Emulator, Kept, moves
from conformance.jobs.half.kernel import Kernel


@dataclass(frozen=True, eq=False)
class Decision:
    """A node of the float32 run that makes whole numbers of floats, such as the place of a maximum."""

    read: Outputs
    made: Outputs

    @classmethod
    def of(cls, node: Node, read: Outputs, made: Outputs) -> "Decision | None":
        floats = {name: x for name, x in read.items() if x.dtype == np.float32}
        whole = {name: x for name, x in made.items() if x.dtype.kind in "biu"}
        # Floats that are whole numbers are positions or sizes, where no change is a near tie.
        if moves(node) or not whole or all((x == np.rint(x)).all() for x in floats.values()):
            return None
        return cls(floats, whole)

    @np.errstate(all="ignore")
    def is_near_tie(self, read: Outputs) -> bool:
        """Whether what it reads has changed so little that either answer is as good."""
        for name, exact in self.read.items():
            change = Change.of(exact, read.get(name))
            finite = exact[np.isfinite(exact)].astype(np.float64)
            spread = finite.std() / np.sqrt(np.mean(finite**2)) if finite.size > 1 and np.ptp(finite) else 1.0
            if change.lost or change.rms > BROKEN * spread:
                return False
        return True


@dataclass(frozen=True, eq=False)
class Baseline:
    """What a float32 run on one input leaves for the emulated ones to be held to."""

    graph: Graph
    outputs: Outputs
    parts: Outputs  # that outputs are joined from, each of which has its own scale
    decisions: Mapping[int, Decision]
    noise: Mapping[str, float] = field(default_factory=dict)  # as `Change` has it

    def changes(self, narrow: Outputs) -> dict[str, Change]:
        found = {name: Change.of(exact, narrow.get(name)) for name, exact in self.outputs.items()}
        for name, exact in self.parts.items():
            found[name] = Change(worst=Change.of(exact, narrow.get(name)).worst, is_blank=True)
        return {name: replace(one, noise=self.noise.get(name)) for name, one in found.items()}


@dataclass(eq=False)
class Run:
    """An emulated run that has got as far as `place`, from where others may branch off."""

    emulator: Emulator
    baseline: Baseline
    values: dict[str, Array]
    place: int = 0

    @classmethod
    def start(cls, emulator: Emulator, baseline: Baseline) -> "Run":
        return cls(emulator, baseline, dict(baseline.graph.inputs))

    def branch(self) -> "Run":
        return replace(self, values=dict(self.values))

    def advance(self, end: int, kept: Kept) -> None:
        while self.place < end:
            self._step(kept)

    def _step(self, kept: Kept) -> Kernel:
        baseline = self.baseline
        made, kernel = self.emulator.step(baseline.graph, self.place, self.values, kept)
        if (decision := baseline.decisions.get(self.place)) and decision.is_near_tie(self.values):
            made |= decision.made
        self.values |= made
        for name in self.emulator.spent(self.place, {*baseline.outputs, *baseline.parts}):
            self.values.pop(name, None)
        self.place += 1
        return kernel

    def changes(self, kept: Kept) -> dict[str, Change]:
        """At the end of a branch."""
        branch = self.branch()
        branch.advance(len(self.baseline.graph.nodes), kept)
        return self.baseline.changes(branch.values)

    def holds(self, kept: Kept, limit: float) -> bool:
        """To save time, a NaN that a matrix product has spread is taken to reach the outputs."""
        branch = self.branch()
        while branch.place < len(self.baseline.graph.nodes):
            if branch._step(kept).spreads_nan:
                return False
        return severity(self.baseline.changes(branch.values), limit) <= 1
