"""What each output of a run should be, given that run's own earlier outputs.

A node whose inputs are all at hand has its op's own bound. Where the run left nodes out, their bounds are
carried along for as long as that says something, and the second test rests on emulated runs.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import FLOAT32, Bounded, Expected, OneOf, Profile
from conformance.bounds.blocks import BLOCK_ELEMENTS
from conformance.bounds.profile import FORMATS, PEAK
from conformance.graph.emulation import RUNS, calibrated, perturbed, rounded_at_random
from conformance.graph.nodes import Graph, Node, as_graph
from conformance.spec import OPS, Call, Outcome

# A carried bound is used while its RMS is at most this part of the signal's. It grows tenfold or more with
# each convolution.
_USEFUL_BOUND = 1e-3


@dataclass(frozen=True)
class Expectation:
    output: str
    actual: Array | None  # None if it was not returned
    expected: Expected | None  # None when there can be no verdict; `obstacle` says why
    basis: Literal["own", "carried", "statistical"] = "own"
    obstacle: str = ""
    stored: str = ""  # the type that the run gave it in, if not the one that it works in
    overflow: str = ""  # in a missing node before it


@dataclass(frozen=True)
class _Known:
    """What is known of one value in the run."""

    value: Array | Bounded  # an array is exact, unless `is_bounded` is off
    runs: tuple[Array, ...] = ()  # where it is uncertain: what other correct runs might have had
    is_bounded: bool = True
    obstacle: str = ""  # against a statistical verdict on what follows
    typical: Floats | None = None  # where it was left out: the radius of those runs
    overflow: str = ""

    @property
    def estimate(self) -> Array:
        with np.errstate(all="ignore"):
            return self.value.value.astype(np.float32) if isinstance(self.value, Bounded) else self.value


def expectations(
    work: Call | Graph, outcome: Outcome, profile: Profile
) -> Iterator[Callable[[], list[Expectation]]]:
    """No later node waits for these calls, so they may be made in any order, or side by side."""
    if graph := as_graph(work):
        return _Walk(graph, outcome, profile).nodes()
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


def carried(expected: Expected, profile: Profile) -> Bounded:
    """An output that was not seen, as the next node's input: anywhere within its bound."""
    unit = Bounded.of(0.0, profile)
    with np.errstate(all="ignore"):
        sides = ((expected.value, expected.bound), *expected.alternatives)
        return OneOf(tuple(unit.like(value, bound) for value, bound in sides)).hull()


class _Walk:
    def __init__(self, graph: Graph, outcome: Outcome, profile: Profile) -> None:
        self.graph, self.outcome, self.profile = graph, outcome, profile
        self.shown = outcome.outputs
        self.needed = {*self.shown, *graph.feeding(self.shown)}
        self.random = np.random.default_rng(0)
        self.found: list[Callable[[], list[Expectation]]] = []

    def nodes(self) -> Iterator[Callable[[], list[Expectation]]]:
        for _ in self.graph.walk({name: _Known(x) for name, x in self.graph.inputs.items()}, self._step):
            yield from self.found
            self.found.clear()

    def _step(self, node: Node, inputs: dict[str, _Known]) -> dict[str, _Known]:
        graph = self.graph
        stored = {name: self.shown[name] for name in node.outputs if name in self.shown}
        misshapen = [name for name, one in stored.items() if one.shape != graph.shapes.get(name, one.shape)]
        for name in misshapen:
            self._report(Expectation(name, stored[name], Expected.unspecified(graph.shapes[name])))
        is_lost = any(name in self.outcome.troubles and name not in stored for name in node.outputs)
        if misshapen or is_lost or not self.needed.intersection(node.outputs):
            obstacle = f"it depends on {graph.unit} {node.name}, whose output is unusable"
            return {
                name: _Known(np.zeros(graph.shapes.get(name, ()), "f"), (), False, obstacle)
                for name in node.outputs
            }
        seen = {name: self._as_stored(name, one) for name, one in stored.items()}
        is_direct = all(one.typical is None and one.is_bounded for one in inputs.values())
        if not (is_direct and self.needed.intersection(node.outputs) <= seen.keys()):
            return self._across_gap(node, inputs, stored, is_direct) | seen
        if stored.keys() - self.outcome.troubles.keys():
            self.found.append(partial(self._on_own_inputs, node, inputs, stored))
        return dict.fromkeys(node.outputs, _Known(np.zeros(0))) | seen

    def _report(self, expectation: Expectation) -> None:
        if expectation.output not in self.outcome.troubles:
            self.found.append(partial(list, [expectation]))

    def _on_own_inputs(
        self, node: Node, inputs: dict[str, _Known], stored: dict[str, Array]
    ) -> list[Expectation]:
        expected = self.graph.expect(
            node, {name: one.value for name, one in inputs.items()}, self.profile, stored
        )
        is_slack = self.profile.is_slack or any(one.runs for one in inputs.values())
        # The wider bound costs more, and most runs do not need it. Moving data commutes with rounding.
        if any(
            (is_slack or _exceeds(y, expected[name])) and expected[name].bound.any()
            for name, y in stored.items()
        ):
            expected = self.graph.expect(node, self._unrounded(inputs), self.profile, stored)
        return [
            self._expectation(name, y, replace(expected[name], slack=is_slack)) for name, y in stored.items()
        ]

    def _across_gap(
        self, node: Node, inputs: dict[str, _Known], stored: dict[str, Array], is_direct: bool
    ) -> dict[str, _Known]:
        graph, profile, known = self.graph, self.profile, inputs.values()
        is_uncertain = any(one.runs or not one.is_bounded for one in known)
        obstacle = next((one.obstacle for one in known if one.obstacle), "")
        overflow = next((one.overflow for one in known if one.overflow), "")
        is_carried = all(one.is_bounded for one in known)
        if is_carried:
            central = graph.expect(node, {name: one.value for name, one in inputs.items()}, profile)
            is_exact = not any(one.bound.any() or one.alternatives for one in central.values())
            if is_exact and not (stored or is_uncertain):
                return {name: _Known(one.rounded()) for name, one in central.items()}
            if not is_exact and any(one.typical is None for one in known):
                central = graph.expect(node, self._unrounded(inputs), profile)
        unit = Bounded.of(0.0, profile)
        spread = {
            name: one.value if one.typical is None else unit.like(one.estimate, one.typical)
            for name, one in inputs.items()
        }
        estimates = graph.expect(node, spread, profile.typical())
        # The runs carry what came before, so the node's own error is taken on exact inputs.
        alone = graph.expect(node, {name: one.estimate for name, one in inputs.items()}, profile.typical())
        reruns = [self._rerun(node, inputs, run) for run in range(RUNS)]
        made = {}
        for name, estimate in estimates.items():
            middle = central[name] if is_carried else estimate
            is_bounded = is_carried and (is_direct or _is_useful(middle))
            runs = tuple(perturbed(rerun[name], alone[name].bound, self.random) for rerun in reruns)
            typical = calibrated(estimate.bound, middle.value, runs)
            why_not = obstacle or (
                self._obstacle(node, estimate) if is_uncertain or name not in stored else ""
            )
            if name not in stored:
                value = carried(middle, profile) if is_bounded else middle.rounded()
                made[name] = _Known(
                    value, runs, is_bounded, why_not, typical, overflow or self._overflow(node, middle)
                )
            elif why_not and not is_bounded:
                self._report(Expectation(name, stored[name], None, "statistical", why_not))
            else:
                typical = np.maximum(typical, alone[name].bound)
                expected = replace(
                    middle, typical=None if why_not else partial(np.asarray, typical), slack=True
                )
                if not is_bounded:
                    expected = replace(
                        expected, bound=PEAK * typical, alternatives=(), magnitude=None, profile=profile
                    )
                found = self._expectation(name, stored[name], expected)
                self._report(
                    replace(found, basis="carried" if is_bounded else "statistical", overflow=overflow)
                )
        return made

    def _rerun(self, node: Node, inputs: dict[str, _Known], run: int) -> dict[str, Floats]:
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
        around, jumps = (
            f"{self.graph.unit}s are missing around {self.graph.unit} {node.name}",
            OPS[node.op].jumps,
        )
        if jumps and jumps(node.options):
            return f"{around}, where a rounding can cause a jump"
        return f"{around}, which has unspecified elements" if np.isinf(expected.bound).any() else ""

    def _overflow(self, node: Node, expected: Expected) -> str:
        largest = np.abs(expected.value).max(where=np.isfinite(expected.value), initial=0)
        text = (
            f"overflow: {self.graph.unit} {node.name} reaches {largest:,.6g}, beyond the range of the profile"
        )
        return text if largest > self.profile.storage.max else ""

    @np.errstate(all="ignore")
    def _unrounded(self, inputs: dict[str, _Known]) -> dict[str, Array | Bounded]:
        """A run that works in a wider type, or fuses nodes, may have read more digits than it showed."""
        values = {name: one.value for name, one in inputs.items()}
        for name, shown in values.items():
            if (
                name not in self.graph.inputs
                and isinstance(shown, np.ndarray)
                and shown.dtype.name in FORMATS
            ):
                value = Bounded.of(shown, self.profile)
                half_ulp = np.where(
                    value.magnitude > 0, self.profile.storage.spacing(value.magnitude) / 2, 0.0
                )
                values[name] = replace(value, radius=np.maximum(value.radius, half_ulp))
        return values

    def _type(self, name: str) -> np.dtype[Any]:
        return self.graph.types.get(name, np.dtype(np.float32))

    @np.errstate(all="ignore")  # a dump may hold anything, signalling NaNs too
    def _as_stored(self, name: str, stored: Array) -> _Known:
        """A value kept in another type than the graph's is not quite what the next node read."""
        actual = stored.astype(self._type(name), copy=False)
        is_wider = stored.itemsize > actual.itemsize
        if (
            actual is stored
            or stored.dtype.name not in FORMATS
            or (is_wider and np.array_equal(actual, stored, True))
        ):
            return _Known(actual)
        error = _rounding(np.abs(actual, dtype=np.float64), actual if is_wider else stored)
        # An infinity in float16 may stand for any large number.
        value = Bounded.of(actual, self.profile).widened(error).unspecified(np.isinf(actual))
        signs = np.random.default_rng(0).uniform(-1, 1, (RUNS, *actual.shape))
        return _Known(value, tuple((actual + signs * error).astype(actual.dtype)))

    @np.errstate(all="ignore")
    def _expectation(self, name: str, stored: Array, expected: Expected) -> Expectation:
        if stored.dtype.name not in FORMATS:
            return Expectation(name, stored, expected)
        actual = stored.astype(self._type(name), copy=False)
        if stored.itemsize < actual.itemsize:
            expected = replace(expected.widened(partial(_rounding, kept=stored)), slack=True)
        return Expectation(name, actual, expected, stored=stored.dtype.name)


def _rounding(size: Floats, kept: Array) -> Floats:
    form = FORMATS[kept.dtype.name]
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(size), form.unit * size + form.min_subnormal, 0.0)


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
