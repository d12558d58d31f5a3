"""From a port's outputs to the words in its failing rows."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from conformance.arrays import Outputs
from conformance.bounds import Expected, Profile
from conformance.judge.measure import mismatch
from conformance.judge.results import Row
from conformance.judge.causes.search import Cause, find_causes
from conformance.judge.causes.nodes import LayerObservation, NetworkRun
from conformance.judge.causes.observations import CallObservation, Observation
from conformance.judge.causes.options import mistaken_options, shared_condition
from conformance.judge.causes.patterns import Pattern, descriptions, patterns_of
from conformance.judge.causes.profiles import fitting_profile
from conformance.judge.causes.suspects import Suspect
from conformance.frameworks.darknet.ops.network import NETWORK
from conformance.frameworks.darknet.ops.network import unpack
from conformance.spec import Call

_PATIENCE = 8
_PATIENCE_IN_MODELS = 2  # their layers are large, and alike


@dataclass(frozen=True)
class Answer:
    """What a port returned for a call, and which of those outputs the gate found wrong."""

    op: str
    make_call: Callable[[], Call]
    outputs: Outputs
    wrong: Collection[str]
    expected: Mapping[str, Expected] | None = None  # if the caller has it, which saves computing it again


@dataclass(frozen=True)
class Diagnosis:
    text: str
    cause: str = ""  # the names of the mistakes that match; none for a pattern

    def applied(self, row: Row) -> Row:
        text = f"{self.text.removesuffix('.')}; {row.diagnosis}" if row.diagnosis else self.text
        return replace(row, diagnosis=text, cause=self.cause)


def diagnose(answers: Sequence[Answer], profile: Profile) -> list[dict[str, Diagnosis]]:
    """For each of one port's answers to one op, a diagnosis of each wrong output that has one."""
    observed = [_observe(answer, profile) for answer in answers]
    observations = [one for found in observed for one in dict.fromkeys(found.values())]
    failing = [one for one in observations if isinstance(one, CallObservation) and one.is_wrong]
    if advice := fitting_profile(failing, profile):
        return [dict.fromkeys(answer.wrong, Diagnosis(advice)) for answer in answers]
    causes = find_causes(observations, _PATIENCE)
    explained = {one: _named(cause) for one, cause in causes.items()}
    calls = [one for one in observations if isinstance(one, CallObservation) and one not in explained]
    condition = ""
    if any(one.is_wrong for one in calls):
        explained |= {one: Diagnosis(text) for one, text in mistaken_options(calls).items()}
        wrong = [one.call for one in calls if one.is_wrong and one not in explained]
        condition = shared_condition(wrong, [one.call for one in calls if not one.is_wrong])
    diagnoses: list[dict[str, Diagnosis]] = []
    patterns: dict[tuple[int, str], list[Pattern]] = {}
    for place, (answer, found) in enumerate(zip(answers, observed, strict=True)):
        named = {name: explained[found[name]] for name in answer.wrong if found.get(name) in explained}
        diagnoses.append(named)
        unnamed = [name for name in answer.wrong if name not in named]
        for name, seen in _patterns(answer, profile, unnamed, found):
            patterns[place, name] = seen
    for (place, name), pattern in zip(patterns, descriptions(list(patterns.values())), strict=True):
        if text := "; ".join(filter(None, [condition, pattern])):
            diagnoses[place][name] = Diagnosis(text)
    return diagnoses


def diagnose_layers(run: NetworkRun, judged: Mapping[int, bool], profile: Profile) -> dict[int, Diagnosis]:
    """The named causes among the layers in `judged`, which says of each whether it is wrong."""
    observed = _layers(run, judged, profile)
    causes = find_causes(observed, _PATIENCE_IN_MODELS)
    return {one.index: _named(causes[one]) for one in observed if one in causes}


def _observe(answer: Answer, profile: Profile) -> dict[str, Observation]:
    if answer.op != NETWORK:
        whole = CallObservation(
            op=answer.op,
            is_wrong=bool(answer.wrong),
            profile=profile,
            make_call=answer.make_call,
            returned=answer.outputs,
            known=answer.expected,
        )
        return dict.fromkeys([*answer.outputs, *answer.wrong], whole)
    call = answer.make_call()
    x, cfg, weights = call.inputs
    outputs = {int(index): output for index, output in answer.outputs.items()}
    run = NetworkRun(*unpack(cfg, weights, call.dialect), partial(bytes, weights), x, outputs)
    judged = {index: str(index) in answer.wrong for index in outputs}
    return {str(one.index): one for one in _layers(run, judged, profile)}


def _layers(run: NetworkRun, judged: Mapping[int, bool], profile: Profile) -> list[LayerObservation]:
    return [
        LayerObservation(
            op=run.network.layers[index].type, is_wrong=is_wrong, profile=profile, run=run, index=index
        )
        for index, is_wrong in judged.items()
        if run.has_inputs(index) and (is_wrong or run.misshapen_source(index) is None)
    ]


def _patterns(
    answer: Answer, profile: Profile, names: list[str], found: Mapping[str, Observation]
) -> Iterator[tuple[str, list[Pattern]]]:
    if not names:
        return
    seen = found.get(names[0])
    if isinstance(seen, CallObservation):
        expected = seen.whole
    else:
        expected = answer.make_call().expect(profile, answer.outputs)
    for name in names:
        if name in answer.outputs and not mismatch(answer.outputs[name], expected[name]):
            yield name, patterns_of(answer.outputs[name], expected[name])


def _named(cause: Cause) -> Diagnosis:
    names = " or ".join(suspect.name for suspect in cause)
    if len(cause) == 1:
        return Diagnosis(f"matches {names}: {_clause(cause[0])}. {cause[0].fix}", names)
    each = " or ".join(f"{suspect.name} ({_clause(suspect)})" for suspect in cause)
    return Diagnosis(f"matches {each}, which these outputs do not tell apart", names)


def _clause(suspect: Suspect) -> str:
    return suspect.does[0].lower() + suspect.does[1:].removesuffix(".")
