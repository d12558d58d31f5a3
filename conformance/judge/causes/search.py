"""Choosing among the mistakes that reproduce an output, by how they fare on the port's other outputs."""

import random
from collections import Counter
from collections.abc import Sequence

from conformance.judge.causes.catalogue import Suspect
from conformance.judge.causes.observations import Fit, Observation

Cause = tuple[Suspect, ...]  # several where the outputs do not tell them apart

_MOST_ALIKE = 3
# A port may have two mistakes, or one on some paths only. Beyond this a match is taken for a coincidence.
_CONTRADICTIONS_PER_MATCH = 2
_MATCHES = (Fit.CONSISTENT, Fit.REPRODUCED)


def find_causes(
    observations: Sequence[Observation], tries: int, suspects: Sequence[Suspect] | None = None
) -> dict[Observation, Cause]:
    """Every suspect is tried on one wrong output after another, until `tries` of an op gave nothing."""
    wrong = [one for one in observations if one.is_wrong]
    random.Random(0).shuffle(wrong)  # neighbours in a suite are alike
    passing = [one for one in observations if not one.is_wrong]
    causes: dict[Observation, Cause] = {}
    fruitless: Counter[str] = Counter()
    for lead in wrong:
        if lead in causes or fruitless[lead.op] >= tries:
            continue
        unexplained = [one for one in wrong if one not in causes]
        if cause := _best(
            _candidates(lead, unexplained, lead.suspects if suspects is None else suspects),
            unexplained,
            passing,
        ):
            causes |= {one: cause for one in unexplained if one.fit(cause[0]) in _MATCHES}
        else:
            fruitless[lead.op] += 1
    return causes


def _candidates(lead: Observation, wrong: list[Observation], suspects: Sequence[Suspect]) -> list[Suspect]:
    """Where the lead is barely wrong, its true cause may be proved only by another output."""
    matching = [suspect for suspect in suspects if lead.fit(suspect) in _MATCHES]
    if not any(lead.fit(suspect) is Fit.REPRODUCED for suspect in matching):
        return []
    return [suspect for suspect in matching if any(one.fit(suspect) is Fit.REPRODUCED for one in wrong)]


def _best(candidates: list[Suspect], wrong: list[Observation], passing: list[Observation]) -> Cause:
    matches = {suspect: [one for one in wrong if one.fit(suspect) in _MATCHES] for suspect in candidates}
    for count in sorted({len(found) for found in matches.values()}, reverse=True):
        against = {
            suspect: [one for one in (*wrong, *passing) if one.fit(suspect) is Fit.CONTRADICTED]
            for suspect, found in matches.items()
            if len(found) == count
        }
        credible = [suspect for suspect in against if _is_credible(matches[suspect], against[suspect])]
        if credible:
            leader = min(credible, key=lambda suspect: len(against[suspect]))
            alike = [
                suspect
                for suspect in credible
                if (matches[suspect], len(against[suspect])) == (matches[leader], len(against[leader]))
            ]
            return tuple(alike) if len(alike) <= _MOST_ALIKE else ()
    return ()


def _is_credible(matches: list[Observation], contradictions: list[Observation]) -> bool:
    paths = {one.code_path for one in matches}
    on_those_paths = sum(one.code_path in paths for one in contradictions)
    return on_those_paths <= _CONTRADICTIONS_PER_MATCH * len(matches)
