"""One op's cases, run on each of its mistakes and correct alternatives, under every judge."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import ml_dtypes
import numpy as np

from conformance.arrays import Outputs
from conformance.bounds import FLOAT32, Expected, Profile
from conformance.bounds.profile import parse_profile
from conformance.errors import InputError
from conformance.frameworks.goldens import built_in_references
from conformance.graph.expectations import Expectation
from conformance.jobs.run.comparisons import judge_case
from conformance.jobs.strength.alternatives import ALTERNATIVES
from conformance.jobs.strength.fixed import TOLERANCES, is_close, torch_tolerance
from conformance.judge.causes.catalogue import Misreading, Mistake, catalogue
from conformance.judge.causes.diagnose import Answer, diagnose
from conformance.judge.judge import judge
from conformance.judge.results import Row
from conformance.spec import Call, Case, Outcome, Port
from conformance.workers.backend import Backend, BackendSpec, keywords_for
from conformance.workers.execution import attempt

GATE = "gate"
USUAL = "usual"
PROFILES = ("ftz", "winograd", "tf32", "float16", "float16-sums", "bfloat16")
_STORED_AS = {"float16": np.float16, "float16-sums": np.float16, "bfloat16": ml_dtypes.bfloat16}


@dataclass
class Trial:
    """How one implementation fared on one op."""

    name: str
    op: str
    failed: dict[str, str] = field(default_factory=dict)  # by judge, the first case that it failed
    causes: list[str] = field(default_factory=list)  # of each wrong output; empty where none was named


@dataclass(eq=False)
class _Prepared:
    case: Case

    @cached_property
    def call(self) -> Call:
        return self.case.call()

    @cached_property
    def right(self) -> Outputs:
        return {name: one.rounded() for name, one in self.call.expect().items()}

    def judged(self, outputs: Outputs, profile: Profile = FLOAT32) -> list[tuple[Row, Expectation | None]]:
        return list(judge(self.case.id, self.call, Port("", profile=profile), Outcome("ran", outputs)))

    def expected(self, outputs: Outputs) -> dict[str, Expected]:
        return {row.output: one.expected for row, one in self.judged(outputs) if one and one.expected}

    def wrong(self, outputs: Outputs, profile: Profile = FLOAT32) -> list[str]:
        return [row.output for row, _ in self.judged(outputs, profile) if row.is_failure]


def try_all(cases: Sequence[Case], usual: Case, names: Sequence[str]) -> list[Trial]:
    prepared, ordinary = [_Prepared(case) for case in cases], _Prepared(usual)
    mistakes = [_try_mistake(catalogue()[name], prepared, ordinary) for name in names if name in catalogue()]
    alternatives = {name: Trial(name, usual.op) for name in names if name in ALTERNATIVES}
    for one in prepared:
        for name, outputs in _pass_the_gate(one, alternatives):
            _hold_to_tolerances(alternatives[name], one, outputs)
            _hold_to_profiles(alternatives[name], one, outputs)
    for name, trial in alternatives.items():
        if (outcome := _run_alternative(name, ordinary.call)).status == "ran":
            _hold_to_usual(trial, ordinary, outcome.outputs)
    return [*mistakes, *alternatives.values()]


def try_the_gate(cases: Sequence[Case], names: Sequence[str]) -> list[Trial]:
    """Only whether the gate fails each, which for a mistake ends at the first case that shows it."""
    trials = {name: Trial(name, cases[0].op) for name in names}
    alternatives = {name: trial for name, trial in trials.items() if name in ALTERNATIVES}
    for one in map(_Prepared, cases):
        _pass_the_gate(one, alternatives)
        for name, trial in trials.items():
            is_open = name in catalogue() and not trial.failed
            outputs = _run_mistake(catalogue()[name], one.call) if is_open else None
            if outputs is not None and (not outputs or one.wrong(outputs)):
                trial.failed[GATE] = one.case.id
    return list(trials.values())


def _try_mistake(mistake: Mistake | Misreading, cases: Sequence[_Prepared], usual: _Prepared) -> Trial:
    trial, answers = Trial(mistake.name, usual.case.op), []
    for one in cases:
        outputs = _run_mistake(mistake, one.call)
        if outputs == {}:
            trial.failed = dict.fromkeys([GATE, *TOLERANCES, *PROFILES], one.case.id) | trial.failed
            continue
        wrong = one.wrong(outputs) if outputs else []
        answers.append(Answer(trial.op, partial(getattr, one, "call"), outputs or one.right, wrong))
        if outputs:
            _hold_to_tolerances(trial, one, outputs)
        if outputs and wrong:
            trial.failed.setdefault(GATE, one.case.id)
            for name in PROFILES:
                if name not in trial.failed and one.wrong(outputs, parse_profile(name)):
                    trial.failed[name] = one.case.id
    if (outputs := _run_mistake(mistake, usual.call)) is not None:
        _hold_to_usual(trial, usual, outputs)
    if any(answer.wrong for answer in answers):
        for answer, found in zip(answers, diagnose(answers, FLOAT32), strict=True):
            trial.causes += [found[name].cause if name in found else "" for name in answer.wrong]
    return trial


def _run_mistake(mistake: Mistake | Misreading, call: Call) -> Outputs | None:
    """None where it changes nothing, and no outputs where it makes the port refuse the call."""
    try:
        return mistake.run(call)
    except InputError:
        return {}


def _run_alternative(name: str, call: Call) -> Outcome:
    function = ALTERNATIVES[name].functions[call.name]
    backend = Backend(lambda call: function(*call.inputs, **keywords_for(function, call)), frozenset())
    return attempt(backend, BackendSpec(name), call)


def _pass_the_gate(one: _Prepared, trials: Mapping[str, Trial]) -> Iterator[tuple[str, Outputs]]:
    """Against the reference, the goldens and each other. Returns the outputs of those that ran."""
    outcomes = {name: _run_alternative(name, one.call) for name in trials}
    entrants = [(Port(name), outcome) for name, outcome in outcomes.items()]
    for row in judge_case(one.case, entrants, built_in_references()).rows if entrants else ():
        if row.is_failure and row.backend in trials:
            trials[row.backend].failed.setdefault(GATE, one.case.id)
    return ((name, outcome.outputs) for name, outcome in outcomes.items() if outcome.status == "ran")


def _hold_to_tolerances(trial: Trial, one: _Prepared, outputs: Outputs) -> None:
    if undecided := [name for name in TOLERANCES if name not in trial.failed]:
        expected = one.expected(outputs)
        trial.failed |= {
            name: one.case.id for name in undecided if not is_close(outputs, expected, TOLERANCES[name])
        }


def _hold_to_profiles(trial: Trial, one: _Prepared, outputs: Outputs) -> None:
    """Under a 16-bit profile the alternative reads and writes its tensors in that type."""
    is_arithmetic = bool(one.call.op.inputs) and one.call.op.takes_bounded(one.call.op.inputs[0])
    for name in PROFILES:
        given = outputs
        if name in _STORED_AS and is_arithmetic:
            narrowed = partial(_narrowed, dtype=_STORED_AS[name])
            keywords = {key: narrowed(value) for key, value in one.call.given.items()}
            call = replace(one.call, inputs=tuple(map(narrowed, one.call.inputs)), given=keywords)
            given = {key: narrowed(y) for key, y in _run_alternative(trial.name, call).outputs.items()}
        if given and name not in trial.failed and one.wrong(given, parse_profile(name)):
            trial.failed[name] = one.case.id


@np.errstate(all="ignore")
def _narrowed(value: Any, dtype: type) -> Any:
    is_single = isinstance(value, np.ndarray) and value.dtype == np.float32
    return value.astype(dtype).astype(np.float32) if is_single else value


def _hold_to_usual(trial: Trial, usual: _Prepared, outputs: Outputs) -> None:
    if not outputs or not is_close(outputs, usual.expected(outputs), torch_tolerance):
        trial.failed[USUAL] = usual.case.id
