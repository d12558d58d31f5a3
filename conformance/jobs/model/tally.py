"""A port over all inputs. Each output keeps its worst row, so nothing grows with their number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.bounds.profile import PROFILES
from conformance.dialects import DialectName
from conformance.errors import InputError
from conformance.frameworks.darknet.boxes.heads import Decoded, decodable_heads
from conformance.frameworks.darknet.boxes.omissions import Omissions, omissions
from conformance.frameworks.darknet.converted import as_shipped, interpret
from conformance.frameworks.darknet.detections import detections_in
from conformance.frameworks.darknet.graph import with_input
from conformance.frameworks.darknet.interpretation import Interpretation, estimates
from conformance.frameworks.darknet.preparation import Preparation
from conformance.graph import Graph
from conformance.graph.capture import QUANTISED, Capture
from conformance.graph.matching import Match
from conformance.jobs.model.detecting import port_detections, with_sample
from conformance.jobs.model.examining import Examiner, Explained
from conformance.jobs.model.inputs import Sample
from conformance.jobs.model.named_dumps import RAW_SUFFIXES
from conformance.jobs.model.shipped import judge_shipped
from conformance.judge.detections import Agreement
from conformance.judge.results import RERUN_OUT, STATUSES, Row
from conformance.spec import Outcome, Port
from conformance.wording import quote

_FEW_LEVELS, _LAYERS_TRIED = 256, 8


@dataclass
class Tally:
    examiner: Examiner
    graph: Graph
    has_many_inputs: bool = False
    rows: dict[str, Row] = field(default_factory=dict)
    first_wrong: str = ""  # the input
    given: set[str] = field(default_factory=set)  # layers
    ends: set[str] = field(default_factory=set)  # the layers that are a file's outputs
    tensors: int = 0  # of a port that is matched by value
    is_file: bool = False  # its outputs are known
    is_quantised: bool = False
    matches: Mapping[str, Match] | None = None
    conventions: dict[str, str] = field(default_factory=dict)  # by the tensors that hold boxes
    forms: set[str] = field(default_factory=set)  # of the boxes
    decoded: set[str] = field(default_factory=set)  # heads
    lost: set[str] = field(default_factory=set)  # heads
    unexplained: dict[str, tuple[int, ...]] = field(default_factory=dict)  # outputs, and their shapes
    omissions: Omissions = field(default_factory=Omissions)
    dialect: DialectName | None = None  # under which it would pass
    preparation: Preparation = field(default_factory=Preparation)
    agreement: Agreement | None = None
    remark: str = ""

    @property
    def port(self) -> Port:
        return self.examiner.port

    def add(self, sample: Sample, ran: Outcome | Capture) -> None:
        graph = with_input(self.graph, sample.x)
        if isinstance(ran, Outcome):
            seen, outcome = Interpretation(ran.outputs), ran
            rows = self.examiner.rows(graph, seen, outcome)
        else:
            seen, rows = self._interpreted(graph, ran)
            outcome = seen.outcome
        if self.preparation != Preparation():
            rows = self.examiner.prepared(graph, sample, seen, outcome, self.preparation).rows
        elif self._has_news(rows):
            rows = self._noting(self.examiner.explained(graph, sample, seen, outcome, rows))
        self.given |= {*outcome.outputs, *outcome.troubles}
        self._keep(sample, rows)
        if outcome.status == "ran" and not outcome.troubles and not self._is_settled_by_layers():
            self._add_outputs(graph, sample, seen, ran if isinstance(ran, Capture) else None)

    def _is_settled_by_layers(self) -> bool:
        """Kernels that pass every layer in float32 need no second run of the model for its detections."""
        is_open = self.port.loads_files or self.port.profile.is_slack or self.has_many_inputs
        return not is_open and all(row.status == "pass" for row in self.rows.values())

    def _noting(self, explained: Explained) -> list[Row]:
        is_first = not any(row.wrong for row in self.rows.values())
        self.dialect = explained.dialect if is_first or explained.dialect == self.dialect else None
        self.preparation = explained.preparation
        return explained.rows

    def _has_news(self, rows: Sequence[Row]) -> bool:
        failed = {name for name, row in self.rows.items() if row.is_failure}
        return any(row.is_failure and row.output not in failed for row in rows)

    def _interpreted(self, graph: Graph, capture: Capture) -> tuple[Interpretation, list[Row]]:
        capture = self._adopting(capture)
        is_reusable = self.matches and all(
            np.prod(capture.shapes.get(one.view.tensor, 0))
            == np.prod(graph.shapes[name])
            == np.prod(one.view.shape)
            for name, one in self.matches.items()
        )
        # On another input, such as a black one, two tensors may have been alike that now differ.
        for earlier in [self.matches] * bool(is_reusable) + [None]:
            try:
                seen = interpret(graph, capture, earlier, self.examiner.progress)
            except InputError as error:
                raise InputError(f"{self.port.name}: {error}{self._on_keys(capture)}") from error
            self.is_quantised |= capture.outputs is None and _has_few_levels(seen.layers)
            rows = (
                self.examiner.added_errors(graph, seen)
                if self.is_quantised
                else self.examiner.rows(graph, seen, seen.outcome)
            )
            if not self._has_news(rows):
                break
        self.matches = seen.matches
        self.ends |= seen.ends.keys()
        return seen, rows

    def _on_keys(self, capture: Capture) -> str:
        keys = [name for name in capture.shapes if name not in self.graph.producers]
        if capture.outputs is None and any(name.lower().endswith(RAW_SUFFIXES) for name in keys):
            return ". Raw files are read as float32; save any other type as .npy"
        if not (keys and self.port.name.lower().endswith(".npz")):
            return ""
        return f'. The key {quote(keys[0])} is not a layer\'s index, "0" to "{len(self.graph.nodes) - 1}"'

    def _adopting(self, capture: Capture) -> Capture:
        """The port's arithmetic is that of its tensors, unless the user says otherwise."""
        self.tensors, self.remark, self.is_file = (
            len(capture.shapes),
            capture.remark,
            capture.outputs is not None,
        )
        self.is_quantised |= capture.arithmetic == QUANTISED
        profile = self.port.profile
        if (
            self.examiner.plan.profile is None
            and capture.arithmetic != "float32"
            and not self.is_quantised
            and not profile.is_slack
        ):
            profile = PROFILES[capture.arithmetic].without_overflow()
            self.examiner = replace(self.examiner, port=replace(self.port, profile=profile))
        if self.is_quantised or not profile.is_slack:
            return capture
        return replace(capture, arithmetic="bfloat16" if profile.multiplicand.bits < 10 else "float16")

    def _keep(self, sample: Sample, rows: Sequence[Row]) -> None:
        plan = self.examiner.plan
        # A dump was made of all the inputs.
        rerun = (plan if self.port.device == "dump" else replace(plan, input=sample.paths)).command(RERUN_OUT)
        for row in rows:
            old = self.rows.get(row.output)
            if row.is_failure and self.has_many_inputs and not self.first_wrong and len(sample.paths) == 1:
                self.first_wrong = sample.paths[0].name
            worse = row if not old or (not old.is_failure and _badness(row) > _badness(old)) else old
            if worse.status == "pass" and old:
                worse = replace(worse, decisive=old.decisive or row.decisive)
            self.rows[row.output] = replace(worse, rerun=rerun) if worse is row and row.is_failure else worse

    def _add_outputs(
        self, graph: Graph, sample: Sample, seen: Interpretation, capture: Capture | None
    ) -> None:
        heads = decodable_heads(graph.source.network)
        is_whole = all(head.source in seen.layers or head.name in seen.layers for head in heads)
        can_detect = (
            heads
            and (
                seen.readings
                or is_whole
                or seen.ends.keys() & {one for head in heads for one in (head.name, head.source)}
            )
            and not seen.unexplained
        )
        differs = capture and capture.shipped and not _is_same(capture.shipped, capture.outputs or {})
        reference = (
            estimates(graph, {}, {*seen.ends, *(head.source for head in heads)})
            if can_detect or differs
            else {}
        )
        if capture and differs:
            exposed, seen = seen, as_shipped(graph, capture, seen)
            if not self.is_quantised and not any(row.is_failure for row in self.rows.values()):
                self._keep(sample, judge_shipped(self.examiner, graph, exposed, seen, reference))
        shapes = (
            {**capture.shapes, **{name: one.shape for name, one in (capture.outputs or {}).items()}}
            if capture
            else {}
        )
        self.unexplained |= {name: shapes[name] for name in seen.unexplained}
        if self.is_file or seen.readings:
            self.lost |= {head.name for head in seen.lost_heads(heads)}
        for reading in seen.readings:
            self.omissions = self.omissions.joined(omissions(reading, self.port.profile))
            places = range(len(heads)) if reading.is_list else np.unique(reading.table.head_of(reading.rows))
            self.decoded |= {heads[place].name for place in places}
            if len(reading.rows):
                self.conventions.setdefault(", ".join(reading.tensors), str(reading))
                self.forms.add(reading.convention.form)
        if can_detect:
            theirs = list(port_detections(graph, heads, seen, suppresses=bool(self.omissions.suppression)))
            ours = detections_in(Decoded.of(heads, reference))
            agreement = self.agreement or Agreement(self.port.name)
            self.agreement = with_sample(
                agreement, graph.source.network, sample, ours, theirs, self.preparation
            )


def _badness(row: Row) -> tuple[float, ...]:
    return -STATUSES.index(row.status), *np.nan_to_num([row.max_error_over_bound, row.max_rel_error])


def _is_same(one: Outputs, other: Outputs) -> bool:
    return one.keys() == other.keys() and all(
        np.array_equal(one[name], other[name], equal_nan=True) for name in one
    )


def _has_few_levels(layers: Outputs) -> bool:
    """Whether most of a dump's layers lie on a grid of 8 bits, as those of a quantised run do."""

    def is_on_grid(values: Array) -> bool:
        levels = np.unique(values)
        if not 8 < len(levels) <= _FEW_LEVELS or not np.isfinite(levels).all():
            return False
        steps = np.diff(levels.astype(np.float64))
        steps /= steps.min()
        return bool(np.abs(steps - np.rint(steps)).max() < 0.01 and steps.sum() < _FEW_LEVELS)

    found = [is_on_grid(layers[name]) for name in list(layers)[-_LAYERS_TRIED:]]
    return 2 * sum(found) > len(found)
