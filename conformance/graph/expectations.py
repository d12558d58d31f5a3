"""What each output of a run should be, given that run's own earlier outputs.

A node whose inputs are all at hand has its op's own bound. Where the run left nodes out, their bounds are
carried along for as long as that says something, and the second test rests on emulated runs.
"""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import FLOAT32, Bounded, Expected, Profile
from conformance.bounds.blocks import BLOCK_ELEMENTS
from conformance.bounds.expected import WATCHED, WATCHED_SUMS
from conformance.bounds.profile import FORMATS, PEAK
from conformance.graph.emulation import RUNS, calibrated, perturbed, rounded_at_random
from conformance.graph.fusion import Fusion
from conformance.graph.nodes import Graph, Node, NoReference, as_graph
from conformance.graph.values import (
    Known,
    as_stored,
    carried,
    comparable,
    is_exact,
    unrounded,
    with_limits_alike,
    with_more_digits,
)
from conformance.spec import OPS, Call, Outcome

# A carried bound is used while its RMS is at most this part of the signal's. It grows tenfold or more with
# each convolution.
_USEFUL_BOUND = 1e-3

Basis = Literal["own", "fused", "carried", "statistical"]


@dataclass(frozen=True)
class Expectation:
    output: str
    actual: Array | None  # None if it was not returned
    expected: Expected | None  # None when there can be no verdict; `obstacle` says why
    basis: Basis = "own"
    obstacle: str = ""
    stored: str = ""  # the type that the run gave it in, if not the one that it works in
    overflow: str = ""  # in a missing node before it
    # What else it may rightly be. These cost more, so they are asked for only if it fails.
    others: Callable[[], Iterator["Expectation"]] | None = None


def expectations(
    work: Call | Graph, outcome: Outcome, profile: Profile, only: Collection[str] | None = None
) -> Iterator[Callable[[], list[Expectation]]]:
    """No later node waits for these calls, so they may be made in any order, or side by side."""
    if graph := as_graph(work):
        return _Walk(graph, outcome, profile, only).nodes()
    assert isinstance(work, Call)
    return iter([partial(_of_call, work, outcome, profile)])


def _of_call(call: Call, outcome: Outcome, profile: Profile) -> list[Expectation]:
    expected = allowing_slack(call.expect(profile, outcome.outputs), outcome)
    return [Expectation(name, outcome.outputs.get(name), one) for name, one in expected.items()]


def allowing_slack(expected: Mapping[str, Expected], outcome: Outcome) -> Mapping[str, Expected]:
    slack = outcome.slack
    return (
        expected if slack is None else {name: one.widened(lambda _: slack) for name, one in expected.items()}
    )


class _Walk:
    def __init__(
        self, graph: Graph, outcome: Outcome, profile: Profile, only: Collection[str] | None
    ) -> None:
        self.graph, self.outcome, self.profile = graph, outcome, profile
        self.shown = outcome.outputs
        self.judged = {name for name in self.shown if only is None or name in only}
        self.needed = self.judged | graph.feeding(self.judged, self.shown)
        self.read = {name for one in self.needed for name in graph.reads(graph.producers[one])}
        self.random = np.random.default_rng(0)
        self.found: list[Callable[[], list[Expectation]]] = []

    def nodes(self) -> Iterator[Callable[[], list[Expectation]]]:
        for _ in self.graph.walk(
            {name: Known.exactly(x) for name, x in self.graph.inputs.items()}, self._step
        ):
            yield from self.found
            self.found.clear()

    def _step(self, node: Node, inputs: dict[str, Known]) -> dict[str, Known]:
        graph = self.graph
        at_hand = (name for name in node.outputs if name in self.shown)
        stored = {name: self.shown[name] for name in at_hand if name in self.needed or name in self.read}
        misshapen = [name for name, one in stored.items() if one.shape != graph.shapes.get(name, one.shape)]
        for name in misshapen:
            self._report(Expectation(name, stored[name], Expected.unspecified(graph.shapes[name])))
        lost = self._lost(node, f"it depends on {graph.unit} {node.name}, whose output is unusable")
        if misshapen or any(
            name in self.outcome.troubles and name not in self.shown for name in node.outputs
        ):
            return lost
        seen = {
            name: as_stored(one, graph.type_of(name, one.dtype), self.profile) for name, one in stored.items()
        }
        if not (needed := self.needed.intersection(node.outputs)):
            return lost | seen
        if obstacle := next((one.obstacle for one in inputs.values() if one.is_lost), ""):
            return self._unjudged(node, stored, obstacle) | seen
        is_direct = all(one.typical is None for one in inputs.values())
        if not (is_direct and needed <= seen.keys()):
            try:
                return lost | self._across_gap(node, inputs, stored, is_direct) | seen
            except NoReference as error:
                before = f"it depends on {graph.unit} {node.name}, which is not given: {error}"
                self._unjudged(node, stored, str(error))
                return self._lost(node, before) | seen
        if judged := {name: stored[name] for name in stored if self._is_judged(name)}:
            self.found.append(partial(self._on_own_inputs, node, inputs, stored, judged))
        return lost | seen

    def _lost(self, node: Node, obstacle: str) -> dict[str, Known]:
        return dict.fromkeys(node.outputs, Known.lost(obstacle))

    def _unjudged(self, node: Node, stored: dict[str, Array], obstacle: str) -> dict[str, Known]:
        for name, one in stored.items():
            self._report(Expectation(name, one, None, "statistical", obstacle))
        return self._lost(node, obstacle)

    def _is_judged(self, name: str) -> bool:
        return name in self.judged and name not in self.outcome.troubles

    def _report(self, expectation: Expectation) -> None:
        if self._is_judged(expectation.output):
            self.found.append(partial(list, [expectation]))

    def _on_own_inputs(
        self, node: Node, inputs: dict[str, Known], stored: dict[str, Array], judged: dict[str, Array]
    ) -> list[Expectation]:
        graph, values = self.graph, {name: one.value for name, one in inputs.items()}
        is_slack = any(one.runs or self.profile.for_type(one.dtype).is_slack for one in inputs.values())
        try:
            expected = graph.expect(node, values, self.profile, stored)
            is_slack |= self.profile.is_slack or any(one.profile.is_slack for one in expected.values())
            # The wider bound costs more, and most runs do not need it. Moving data commutes with rounding.
            if any(
                (is_slack or (not graph.fuses and _exceeds(y, expected[name]))) and expected[name].bound.any()
                for name, y in judged.items()
            ):
                expected = graph.expect(node, self._unrounded(inputs), self.profile, stored)
        except NoReference as error:
            return [Expectation(name, y, None, obstacle=str(error)) for name, y in judged.items()]
        return [
            replace(
                self._expectation(name, y, replace(expected[name], slack=is_slack, watched=_watched(node))),
                others=partial(self._fused, node, inputs, name, y) if graph.fuses else None,
            )
            for name, y in judged.items()
        ]

    def _fused(self, node: Node, inputs: dict[str, Known], name: str, stored: Array) -> Iterator[Expectation]:
        graph, values = self.graph, {key: one.value for key, one in inputs.items()}
        for underflows in () if node.own and node.own.moves else (False, True):
            wider = graph.expect_or_nothing(node, self._unrounded(inputs, underflows), self.profile).get(name)
            # Most zeros are exact, as after a rectifier, so a decision at zero is not left open.
            if wider and not (underflows and wider.alternatives):
                yield self._expectation(name, stored, replace(wider, watched=_watched(node)))
        for mends in (False, True):
            with contextlib.suppress(NoReference):
                if fused := Fusion(graph, self.shown, self.profile, mends).expect(node, values):
                    yield replace(self._expectation(name, stored, fused[name]), basis="fused")

    def _across_gap(
        self, node: Node, inputs: dict[str, Known], stored: dict[str, Array], is_direct: bool
    ) -> dict[str, Known]:
        graph, profile = self.graph, self.profile
        if graph.fuses:  # even a comparison may have read more digits than a 16-bit tensor shows
            inputs = {
                name: with_more_digits(one, profile) if name in self.shown else one
                for name, one in inputs.items()
            }
        known = inputs.values()
        is_uncertain = any(one.runs or not one.is_bounded for one in known)
        obstacle = next((one.obstacle for one in known if one.obstacle), "")
        overflow = next((one.overflow for one in known if one.overflow), "")
        is_carried = all(one.is_bounded for one in known)
        if is_carried:
            central = graph.expect(node, {name: one.value for name, one in inputs.items()}, profile)
            are_exact = all(map(is_exact, central.values()))
            if are_exact and not (stored or is_uncertain):
                return {name: Known.exactly(one.rounded()) for name, one in central.items()}
            if not are_exact and any(one.typical is None for one in known):
                central = graph.expect(node, self._unrounded(inputs), profile)
        spread = {
            name: one.value
            if one.typical is None
            else Bounded.of(0.0, profile.for_type(one.dtype)).like(one.estimate, one.typical)
            for name, one in inputs.items()
        }
        estimates = graph.expect(node, spread, profile.typical())
        # No rounding reaches a shape, or a comparison that is far from a tie.
        are_whole = all(one.dtype.kind in "biu" and is_exact(one) for one in estimates.values())
        if are_whole and not obstacle:
            for name, y in stored.items():
                self._report(self._expectation(name, y, replace(estimates[name], typical=None)))
            return {name: Known.exactly(one.rounded()) for name, one in estimates.items()}
        # The runs carry what came before, so the node's own error is taken on exact inputs.
        alone = graph.expect(node, {name: one.estimate for name, one in inputs.items()}, profile.typical())
        reruns = [self._rerun(node, inputs, run) for run in range(RUNS)]
        made = {}
        for name, estimate in estimates.items():
            middle, dtype = central[name] if is_carried else estimate, graph.type_of(name, estimate.dtype)
            if any(rerun[name].shape != middle.value.shape for rerun in reruns):
                raise NoReference("a rounding decides its shape")
            is_bounded = is_carried and (is_direct or _is_useful(middle))
            runs = tuple(perturbed(rerun[name], alone[name].bound, dtype, self.random) for rerun in reruns)
            typical = calibrated(estimate.bound, middle.value, runs)
            why_not = obstacle or (
                self._obstacle(node, estimate) if is_uncertain or name not in stored else ""
            )
            if name not in stored:
                value = carried(middle, profile.for_type(dtype)) if is_bounded else middle.rounded()
                reached = overflow or self._overflow(node, middle, dtype)
                made[name] = Known(value, dtype, runs, is_bounded, why_not, typical, reached)
            elif why_not and not is_bounded:
                self._report(Expectation(name, stored[name], None, "statistical", why_not))
            else:
                typical = np.maximum(typical, alone[name].bound)
                expected = replace(
                    middle, typical=None if why_not else partial(np.asarray, typical), slack=True
                )
                if not is_bounded:
                    limits = {"bound": PEAK * typical, "alternatives": (), "magnitude": None}
                    expected = replace(expected, **limits, profile=profile.for_type(dtype))  # type: ignore[arg-type]
                found = self._expectation(name, stored[name], expected)
                self._report(
                    replace(found, basis="carried" if is_bounded else "statistical", overflow=overflow)
                )
        return made

    def _rerun(self, node: Node, inputs: dict[str, Known], run: int) -> dict[str, Floats]:
        names = (name for name in (*node.inputs, *node.optional.values()) if name not in inputs)
        constants = rounded_at_random(
            {name: self.graph.constants[name] for name in names}, self.profile, self.random
        )
        values = {
            **constants,
            **{name: one.runs[run] if one.runs else one.value for name, one in inputs.items()},
        }
        return {
            name: one.value
            for name, one in self.graph.expect(node, values, FLOAT32.without_overflow()).items()
        }

    def _obstacle(self, node: Node, expected: Expected) -> str:
        """A few runs say nothing of a jump that rounding crosses once in a while."""
        around = f"{self.graph.unit}s are missing around {self.graph.unit} {node.name}"
        jumps = None if node.own else OPS[node.op].jumps
        if (jumps and jumps(node.options)) or (node.own and expected.alternatives):
            return f"{around}, where a rounding can cause a jump"
        return f"{around}, which has unspecified elements" if np.isinf(expected.bound).any() else ""

    def _overflow(self, node: Node, expected: Expected, dtype: np.dtype[np.generic]) -> str:
        largest = np.abs(expected.value).max(where=np.isfinite(expected.value), initial=0)
        text = (
            f"overflow: {self.graph.unit} {node.name} reaches {largest:,.6g}, beyond the range of the profile"
        )
        return text if dtype.name in FORMATS and largest > self.profile.for_type(dtype).storage.max else ""

    def _unrounded(self, inputs: dict[str, Known], underflows: bool = False) -> dict[str, Array | Bounded]:
        return {
            name: one.value
            if name in self.graph.inputs
            else unrounded(one.value, self.profile, underflows=underflows)
            for name, one in inputs.items()
        }

    def _expectation(self, name: str, stored: Array, expected: Expected) -> Expectation:
        if self.graph.producers[name].own:
            stored = with_limits_alike(stored, expected)
        actual, expected = comparable(stored, self.graph.type_of(name, expected.dtype), expected)
        return Expectation(name, actual, expected, stored=stored.dtype.name * (stored.dtype.name in FORMATS))


def _watched(node: Node) -> int:
    return 0 if not node.own else WATCHED_SUMS if node.own.sums else WATCHED


def _is_useful(expected: Expected) -> bool:
    specified = np.isfinite(expected.bound) & np.isfinite(expected.value)
    if not specified.any():
        return bool(np.isfinite(expected.bound).any())
    bound, value = expected.bound[specified], expected.value[specified]
    return bool(np.linalg.norm(bound) <= _USEFUL_BOUND * np.linalg.norm(value))


@np.errstate(all="ignore")
def _exceeds(actual: Array, expected: Expected) -> bool:
    if actual.shape != expected.value.shape:
        return False
    got, value, bound = (one.reshape(-1) for one in (actual, expected.value, expected.bound))
    blocks = (slice(start, start + BLOCK_ELEMENTS) for start in range(0, got.size, BLOCK_ELEMENTS))
    return any((np.abs(got[block] - value[block]) > bound[block]).any() for block in blocks)
