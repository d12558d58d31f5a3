"""The tightest profile under which a port's wrong outputs would be right."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Profile
from conformance.bounds.profile import BRAIN, HALF, parse_profile
from conformance.graph import Graph
from conformance.judge.causes.observations import CallObservation, Observation, conforms, speaks_of_the_errors
from conformance.judge.grade import advice_for, grade_failure
from conformance.judge.judge import judge
from conformance.judge.measure import mismatch
from conformance.spec import Outcome, Port

_TRANSFORMS = ("winograd2", "winograd4", "winograd6", "fft")  # the tightest first
_NARROW = {"bfloat16": BRAIN, "float16": HALF}
_MOST_TRIED = 64
_GLANCE = 4096


def flushing_profile(wrong: Sequence[CallObservation], profile: Profile) -> str:
    """Advice to declare it, or nothing. This one is so tight that it needs no other evidence."""
    return _advice(wrong, [profile.flushing()] * (not profile.flushes))


def slack_profile(wrong: Sequence[CallObservation], profile: Profile) -> str:
    """Many mistakes pass under these too, so the errors must look like rounding."""
    tried = wrong[:: len(wrong) // _MOST_TRIED + 1]
    outputs = [y for one in tried for y in one.outputs().values()]
    is_coarse = 2 * sum(map(_looks_coarse, tried)) >= max(sum(one.is_telling for one in tried), 1)
    return _advice(wrong, _candidates(profile, outputs, is_coarse))


def profile_for_graph(
    graph: Graph, port: Port, outcome: Outcome, wrong: Sequence[str], is_coarse: bool
) -> str:
    outputs = [outcome.outputs[name] for name in wrong]
    order = list(graph.producers)
    first = min(wrong, key=order.index)
    # Most candidates fail at the first wrong node, which needs only that and what it reads.
    near = {first, *graph.reads(graph.producers[first])}
    glimpse = replace(
        outcome, outputs={name: outcome.outputs[name] for name in near if name in outcome.outputs}
    )
    candidates = [
        *[port.profile.flushing()] * (not port.profile.flushes),
        *_candidates(port.profile, outputs, is_coarse),
    ]
    for other in candidates:
        if near - graph.inputs.keys() <= outcome.outputs.keys() and not _passes(
            graph, port, glimpse, other, first
        ):
            continue
        if _passes(graph, port, outcome, other):
            return _worded(other)
    return ""


def _passes(graph: Graph, port: Port, outcome: Outcome, profile: Profile, only: str = "") -> bool:
    if only:
        outcome = replace(outcome, troubles=dict.fromkeys(outcome.outputs.keys() - {only}, Outcome("ran")))
    passed = 0
    for row, _ in judge("", graph, replace(port, profile=profile), outcome):
        if row.wrong:
            return False
        passed += row.decisive
    return passed > 0


def _candidates(profile: Profile, outputs: Sequence[Array], is_coarse: bool) -> Iterator[Profile]:
    names = [f"{profile.name}+{word}" for word in _TRANSFORMS]
    if narrow := narrow_type_of(outputs):
        names = [narrow, f"{narrow}+ftz", *["float16-sums"] * (narrow == "float16")]
    elif is_coarse:
        names = ["tf32", "float16", "float16-sums", "bfloat16"]
    for other in map(parse_profile, names):
        if other.name != profile.name:
            yield other if profile.overflows else other.without_overflow()


def narrow_type_of(outputs: Sequence[Array]) -> str:
    return next((name for name in _NARROW if _are_stored_as(name, outputs)), "")


@np.errstate(all="ignore")
def _are_stored_as(name: str, outputs: Iterable[Array]) -> bool:
    values = np.concatenate([[], *(np.ravel(y)[:_GLANCE].astype(np.float64) for y in outputs)])
    values = np.unique(values[np.isfinite(values)])
    return bool(_NARROW[name].holds(values).all() and (values % 1).any() and values.size > 8)


def _looks_coarse(one: Observation) -> bool:
    outputs = one.outputs()
    return any(
        name in outputs and not mismatch(outputs[name], right) and grade_failure(outputs[name], right).warning
        for name, right in one.expected().items()
    )


def _advice(wrong: Sequence[CallObservation], candidates: Iterable[Profile]) -> str:
    tried = wrong[:: len(wrong) // _MOST_TRIED + 1]
    for other in candidates if tried else ():
        # A transform leaves all near a NaN unspecified, which explains no error there.
        if all(conforms(one.outputs(), one.expected_under(other)) for one in tried) and 2 * sum(
            speaks_of_the_errors(one.outputs(), one.expected(), one.expected_under(other), may_be_vague=True)
            for one in tried
        ) >= len(tried):
            return _worded(other)
    return ""


def _worded(profile: Profile) -> str:
    return f"passes under {profile.name}; {advice_for(profile.name)}"
