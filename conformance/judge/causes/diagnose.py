"""From a port's outputs to the words in its failing rows."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from conformance.arrays import Outputs
from conformance.bounds import Profile
from conformance.graph.expectations import expectations
from conformance.graph.nodes import Graph, as_graph
from conformance.judge.causes.catalogue import Suspect
from conformance.judge.causes.nodes import observe_nodes
from conformance.judge.causes.observations import CallObservation, Observation
from conformance.judge.causes.options import mistaken_options, shared_condition
from conformance.judge.causes.patterns import Pattern, descriptions, patterns_of
from conformance.judge.causes.profiles import fitting_profile
from conformance.judge.causes.search import Cause, find_causes
from conformance.judge.measure import mismatch
from conformance.judge.results import Row
from conformance.spec import OPS, Call, Outcome

_TRIES = 8
_TRIES_IN_MODELS = 2  # their layers are large, and alike


@dataclass(frozen=True)
class Answer:
    """What a port returned for a call, and which of those outputs the gate found wrong."""

    op: str
    make_call: Callable[[], Call]
    outputs: Outputs
    wrong: Collection[str]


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
    causes = find_causes(observations, _TRIES)
    explained = {one: diagnosis_of(cause) for one, cause in causes.items()}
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


def diagnose_nodes(
    graph: Graph, shown: Outputs, wrong: Mapping[str, bool], profile: Profile
) -> dict[str, Diagnosis]:
    """The named causes, by output."""
    observed = list(observe_nodes(graph, shown, wrong, profile)) if any(wrong.values()) else []
    causes = find_causes(observed, _TRIES_IN_MODELS)
    return {name: diagnosis_of(causes[one]) for one in observed if one in causes for name in one.node.outputs}


def _observe(answer: Answer, profile: Profile) -> dict[str, Observation]:
    if not OPS[answer.op].graph:
        whole = CallObservation(
            op=answer.op,
            is_wrong=bool(answer.wrong),
            profile=profile,
            make_call=answer.make_call,
            returned=answer.outputs,
        )
        return dict.fromkeys([*answer.outputs, *answer.wrong], whole)
    graph = as_graph(answer.make_call())
    assert graph
    wrong = {name: name in answer.wrong for name in answer.outputs}
    return {
        name: one for one in observe_nodes(graph, answer.outputs, wrong, profile) for name in one.node.outputs
    }


def _patterns(
    answer: Answer, profile: Profile, names: list[str], found: Mapping[str, Observation]
) -> Iterator[tuple[str, list[Pattern]]]:
    if not names:
        return
    seen = found.get(names[0])
    if isinstance(seen, CallObservation):
        expected = seen.whole
    else:
        found_now = expectations(answer.make_call(), Outcome("ran", answer.outputs), profile)
        expected = {one.output: one.expected for node in found_now for one in node() if one.expected}
    for name in names:
        if name in answer.outputs and name in expected and not mismatch(answer.outputs[name], expected[name]):
            yield name, patterns_of(answer.outputs[name], expected[name])


def diagnosis_of(cause: Cause) -> Diagnosis:
    names = " or ".join(suspect.name for suspect in cause)
    if len(cause) == 1:
        return Diagnosis(f"matches {names}: {_clause(cause[0])}. {cause[0].fix}", names)
    each = " or ".join(f"{suspect.name} ({_clause(suspect)})" for suspect in cause)
    return Diagnosis(f"matches {each}, which these outputs do not tell apart", names)


def _clause(suspect: Suspect) -> str:
    return suspect.does[0].lower() + suspect.does[1:].removesuffix(".")
