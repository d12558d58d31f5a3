"""From a port's outputs to the words in its failing rows."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from conformance.arrays import Outputs
from conformance.bounds import Profile
from conformance.graph.expectations import expectations
from conformance.graph.nodes import Graph, as_graph
from conformance.judge.causes.nodes import observe_nodes
from conformance.judge.causes.observations import CallObservation
from conformance.judge.causes.one_op import OpSearch
from conformance.judge.causes.patterns import descriptions, patterns_of
from conformance.judge.causes.probes import Prober
from conformance.judge.causes.search import find_causes
from conformance.judge.causes.traits import Dims
from conformance.judge.causes.wording import Diagnosis, diagnosis_of
from conformance.judge.measure import mismatch
from conformance.spec import OPS, Call, Case, Outcome

__all__ = ["Answer", "Diagnosis", "diagnose", "diagnose_nodes", "diagnosis_of", "observe_call"]

_TRIES = 8
_TRIES_IN_MODELS = 2  # their layers are large, and alike
SECONDS = 12.0  # of each stage of the search through one op
_SECONDS_IN_MODELS = 4.0


@dataclass(frozen=True)
class Answer:
    """What a port returned for a call, and which of those outputs the gate found wrong."""

    op: str
    make_call: Callable[[], Call]
    outputs: Outputs
    wrong: Collection[str]
    case: Case | None = None
    shapes: Mapping[str, Dims] = field(default_factory=dict)  # of right outputs that were not kept


def diagnose(
    answers: Sequence[Answer], profile: Profile, prober: Prober | None = None, seconds: float = SECONDS
) -> list[dict[str, Diagnosis]]:
    """For each of one port's answers to one op, a diagnosis of each wrong output that has one."""
    if not any(answer.wrong for answer in answers):
        return [{} for _ in answers]
    if OPS[answers[0].op].graph:
        return _of_networks(answers, profile)
    observed = [observe_call(answer, profile) for answer in answers]
    found = OpSearch.of(observed, _TRIES, seconds).diagnoses(prober)
    return [
        dict.fromkeys(answer.wrong, found[one]) if one in found else {}
        for answer, one in zip(answers, observed, strict=True)
    ]


def diagnose_nodes(
    graph: Graph, shown: Outputs, wrong: Mapping[str, bool], profile: Profile
) -> dict[str, Diagnosis]:
    """By output. Each takes the place of a pattern, which is all that the other nodes get."""
    observed = list(observe_nodes(graph, shown, wrong, profile)) if any(wrong.values()) else []
    causes = find_causes(observed, _TRIES_IN_MODELS)
    found = {one: diagnosis_of(causes[one]) for one in observed if one in causes}
    for op in dict.fromkeys(one.op for one in observed if one.is_wrong and one not in found):
        alike = [one for one in observed if one.op == op and one not in found and one.origin is one.node]
        calls = {one: one.as_call() for one in alike}
        guessed = OpSearch.of(list(calls.values()), 0, _SECONDS_IN_MODELS).diagnoses()
        found |= {one: guessed[call] for one, call in calls.items() if call in guessed}
    return {name: diagnosis for one, diagnosis in found.items() for name in one.node.outputs}


def observe_call(answer: Answer, profile: Profile) -> CallObservation:
    return CallObservation(
        op=answer.op,
        is_wrong=bool(answer.wrong),
        profile=profile,
        make_call=answer.make_call,
        returned=answer.outputs,
        shapes=answer.shapes,
        case=answer.case,
    )


def _of_networks(answers: Sequence[Answer], profile: Profile) -> list[dict[str, Diagnosis]]:
    observed = []
    for answer in answers:
        graph = as_graph(answer.make_call())
        assert graph
        wrong = {name: name in answer.wrong for name in answer.outputs}
        observed.append(list(observe_nodes(graph, answer.outputs, wrong, profile)))
    causes = find_causes([one for nodes in observed for one in nodes], _TRIES)
    diagnoses = [
        {name: diagnosis_of(causes[one]) for one in nodes if one in causes for name in one.node.outputs}
        for nodes in observed
    ]
    for answer, found in zip(answers, diagnoses, strict=True):
        nodes = expectations(answer.make_call(), Outcome("ran", answer.outputs), profile)
        for one in (one for node in nodes for one in node()) if set(answer.wrong) - found.keys() else ():
            is_open = one.output in answer.wrong and one.output not in found
            if is_open and one.actual is not None and one.expected and not mismatch(one.actual, one.expected):
                (text,) = descriptions([patterns_of(one.actual, one.expected)])
                found |= {one.output: Diagnosis(text)} if text else {}
    return diagnoses
