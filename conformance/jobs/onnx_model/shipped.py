"""The model as shipped, with optimisations on, held to the run whose every node was judged."""

import bisect
import math
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from conformance.arrays import Array, Outputs, Subset
from conformance.frameworks.onnx.model import Model
from conformance.frameworks.onnx.running import Runtime
from conformance.graph import Graph
from conformance.jobs.model.judging import judge_run
from conformance.jobs.onnx_model.spread import like_runs, nudged_runs
from conformance.judge.compare import Heading, verdict
from conformance.judge.judge import STATISTICAL
from conformance.judge.results import Row
from conformance.spec import Outcome
from conformance.wording import listed

FUSION = "an optimisation"
_MOST_NAMED = 12
_BY_RUNS = f"{STATISTICAL}, against how far apart unoptimised runs end up"


@dataclass(frozen=True)
class Shipped:
    rows: Sequence[Row]
    given: Outputs | None = None  # where the first row is a wrong fusion's: what that fusion reads
    spread: float = 0.0  # how far apart the runs are that outputs were held to, if any were


@dataclass(frozen=True)
class ShippedJudge:
    case: str
    model: Model
    graph: Graph
    runtime: Runtime
    exposed: Outputs

    def judge(self, shipped: Outcome, own: Sequence[Row]) -> Shipped:
        """`own` has the rows of the outputs in the exposed run. Only the reference can fail one."""
        if shipped.status != "ran":
            return Shipped(self._judged(shipped, []))
        outputs, exposed = shipped.outputs, self.exposed
        rows = {row.output: replace(row, case=self.case) for row in own}
        changed = [name for name in rows if not np.array_equal(outputs[name], exposed[name], equal_nan=True)]
        last = Outcome("ran", ChainMap(outputs, exposed))  # type: ignore[arg-type]
        rows |= {row.output: replace(row, warning="") for row in self._judged(last, changed)}
        if not (doubtful := [name for name in changed if rows[name].status != "pass"]):
            return Shipped(list(rows.values()))
        runs = nudged_runs(self.runtime, self.model, self.graph.inputs, doubtful)
        rows |= {name: self._by_runs(rows[name], outputs[name], runs) for name in doubtful}
        spread = max((_distance(run[name], exposed[name]) for run in runs for name in doubtful), default=0.0)
        if not (doubtful := [name for name in doubtful if rows[name].status != "pass"]):
            return Shipped(list(rows.values()), spread=spread)
        worst = max(doubtful, key=lambda name: _distance(outputs[name], exposed[name]))
        noise = _distance(runs[0][worst], runs[1][worst]) if runs else 0.0
        threshold = math.sqrt(_distance(outputs[worst], exposed[worst]) * max(noise, 2.0**-20))
        if fusion := self._fusion(threshold):
            return fusion
        rows |= {row.output: row for row in self._judged(shipped, doubtful)}
        return Shipped(list(rows.values()), spread=spread)

    def _judged(self, outcome: Outcome, only: Sequence[str]) -> list[Row]:
        return judge_run(self.case, self.graph, self.runtime.port, outcome, only=only)

    def _by_runs(self, row: Row, output: Array, runs: Sequence[Outputs]) -> Row:
        name, graph, profile = row.output, self.graph, self.runtime.port.profile
        types = {graph.type_of(one, output.dtype) for one in (name, *graph.feeding([name]))}
        underflow = max(profile.for_type(one).underflow for one in types)
        if not (expected := like_runs(self.exposed[name], [run[name] for run in runs], profile, underflow)):
            return row
        found = verdict(Heading(row.case, row.op, row.backend, output=name), output, expected)
        return replace(found, diagnosis=_BY_RUNS, where=row.where, place=row.place) if found.decisive else row

    def _fusion(self, threshold: float) -> Shipped | None:
        """Cut the model ever earlier while it still goes wrong, and then start it ever later."""
        model, inputs = self.model, self.graph.inputs
        names = [name for name in model.exposable if name in self.exposed and name not in model.static]
        last_reader = {name: index for index, read in enumerate(model.reads) for name in read}
        last_reader |= dict.fromkeys(model.outputs, len(model.nodes))

        def departing(outputs: Sequence[str], given: Outputs) -> dict[str, Array]:
            ran = self.runtime.part(model, outputs, given, optimised=True).outputs
            return {name: ran[name] for name in ran if _distance(ran[name], self.exposed[name]) > threshold}

        def up_to(place: int) -> dict[str, Array]:
            cut = model.producers[names[place]]
            return departing([name for name in names[: place + 1] if last_reader.get(name, 0) > cut], inputs)

        def before(place: int) -> Outputs:
            return Subset(ChainMap(self.exposed, inputs), {*inputs, *names[:place]})  # type: ignore[arg-type]

        end = bisect.bisect_left(range(len(names)), True, key=lambda place: bool(up_to(place)))
        if end == len(names) or not (wrong := list(up_to(end))[-1:]):
            return None
        latest = range(names.index(wrong[0]) + 1)
        given = before(
            bisect.bisect_left(latest, True, lo=1, key=lambda one: not departing(wrong, before(one))) - 1
        )
        if not (result := departing(wrong, given)):
            return None
        shown = Subset(ChainMap(result, self.exposed), {*given, *result} - {*inputs})  # type: ignore[arg-type]
        (row,) = self._judged(Outcome("ran", shown), wrong)
        if not row.is_failure:
            return None
        fused = self.graph.feeding(wrong, given) - model.static | {*wrong}
        nodes = [
            f"{node.name} ({node.kind})" for node in self.graph.nodes if fused.intersection(node.outputs)
        ]
        what = (
            f"fuses the nodes {listed(nodes, _MOST_NAMED)}"
            if len(nodes) > 1
            else f"optimises the node {nodes[0]}"
        )
        return Shipped([replace(row, diagnosis=f"wrong only where the runtime {what}", cause=FUSION)], given)


@np.errstate(all="ignore")
def _distance(one: Array, other: Array) -> float:
    """Relative, in the Euclidean norm, and at most 1."""
    if one.shape != other.shape:
        return 1.0
    first, second = one.astype(np.float64), other.astype(np.float64)
    gap = np.linalg.norm(
        np.where((first == second) | (np.isnan(first) & np.isnan(second)), 0, first - second)
    )
    # A mask's −3.4e38 is no signal.
    return float(np.fmin(gap / np.linalg.norm(second[np.abs(second) < 2.0**100]), 1)) if gap else 0.0
