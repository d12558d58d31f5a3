"""Choosing among the suspects that reproduce an output, by how they fare on the port's other outputs."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from conformance.judge.causes.catalogue import Both, Guess, Mistake, Suspect
from conformance.judge.causes.conditions import condition_for
from conformance.judge.causes.observations import Fit, Observation, are_telling
from conformance.judge.causes.traits import Trait

Guesser = Callable[[Observation], Sequence[Suspect]]

_MOST_ALIKE = 3
_GUESS_TRIES = 3
_SAMPLE = 16
# A suspect is a model of the port's code, and may differ from it in a corner such as NaN.
_MATCHES_PER_VETO = 10
_MATCHES_PER_MISS = 4
_MOST = 0.6
_CHEAP = 1 << 15  # a try on a larger output counts as several
MATCHES = (Fit.CONSISTENT, Fit.REPRODUCED)


@dataclass(frozen=True, eq=False)
class Cause:
    suspects: tuple[Suspect, ...]  # several where the outputs do not tell them apart
    matches: frozenset[Observation]
    condition: str = ""  # where it would also show in calls that pass


def find_causes(
    observations: Sequence[Observation], tries: int, guess: Guesser | None = None
) -> dict[Observation, Cause]:
    """The catalogue is tried on one wrong output after another, until `tries` of an op gave nothing."""
    wrong = [one for one in observations if one.is_wrong]
    random.Random(0).shuffle(wrong)  # neighbours in a suite are alike
    passing = [one for one in observations if not one.is_wrong]
    causes = _catalogued(wrong, passing, tries)
    if guess:
        causes = _with_guesses(causes, wrong, passing, guess)
    causes += _combined(causes, wrong)
    kept = [cause for cause in causes if _accounts_for_misses(cause, causes, wrong, passing)]
    return {one: cause for cause in reversed(kept) for one in cause.matches}


def leads_among(wrong: Sequence[Observation]) -> list[Observation]:
    """The few outputs to guess from: the smallest that says enough, and some others."""
    telling = [one for one in wrong if one.is_telling] or wrong
    by_cost = sorted(telling, key=lambda one: max(one.cost.bit_length(), 13))
    return list(dict.fromkeys([*sorted(telling, key=lambda one: one.cost)[:1], *by_cost]))[:_GUESS_TRIES]


def _left(wrong: Sequence[Observation], causes: Iterable[Cause]) -> list[Observation]:
    explained = {one for cause in causes for one in cause.matches}
    return [one for one in wrong if one not in explained]


def _catalogued(wrong: list[Observation], passing: list[Observation], tries: int) -> list[Cause]:
    causes: list[Cause] = []
    fruitless: Counter[str] = Counter()
    unexplained = wrong
    for lead in sorted(wrong, key=lambda one: max(one.cost.bit_length(), 15)):
        if fruitless[lead.op] >= tries or any(lead in cause.matches for cause in causes):
            continue
        if cause := _best(_candidates(lead, unexplained, lead.suspects), unexplained, passing):
            causes.append(cause)
            unexplained = _left(wrong, causes)
        else:
            fruitless[lead.op] += 1 + lead.cost // _CHEAP
    return causes


def _with_guesses(
    causes: list[Cause], wrong: list[Observation], passing: list[Observation], guess: Guesser
) -> list[Cause]:
    """A guess takes the place of a name that covers less, or that needs a condition."""
    doubtful = [cause for cause in causes if cause.condition]
    tried: set[Observation] = set()
    fruitless = 0
    while fruitless < _GUESS_TRIES - 1 and len(tried) < 2 * _GUESS_TRIES:
        left = _left(wrong, (cause for cause in causes if cause not in doubtful))
        lead = next((one for one in leads_among(left) if one not in tried), None)
        if lead is None:
            break
        tried.add(lead)
        sample = [*left[:_SAMPLE], *wrong[:_SAMPLE], *passing[:: len(passing) // _SAMPLE + 1]]
        candidates = _candidates(lead, [lead], guess(lead))
        candidates.sort(key=partial(_rank, sample))
        # One that fits the lead and hardly any other output fits by that call's accident.
        least = len(left[:_SAMPLE]) / _MATCHES_PER_MISS
        candidates = [one for one in candidates[:_MOST_ALIKE] if -_rank(left[:_SAMPLE], one)[0] >= least]
        if found := _best(candidates, wrong, passing):
            causes = [*(cause for cause in causes if not cause.matches <= found.matches), found]
        fruitless += not found
    return causes


def _rank(sample: list[Observation], suspect: Suspect) -> tuple[int, int]:
    fits = Counter(one.fit(suspect) for one in sample)
    return -fits[Fit.CONSISTENT] - fits[Fit.REPRODUCED], fits[Fit.CONTRADICTED]


def _combined(causes: list[Cause], wrong: list[Observation]) -> list[Cause]:
    """For the outputs in which a known cause shows together with another."""
    found: list[Cause] = []
    for cause in causes:
        known = [other.suspects[0] for other in causes if other is not cause]
        mixed = [one for one in _left(wrong, causes) if one.fit(cause.suspects[0]) is Fit.CONTRADICTED]
        for lead in leads_among(mixed):
            if not (left := _left(mixed, found)) or lead not in left:
                continue
            others = [*known, *(lead.suspects if lead.is_telling else ())]
            pairs = [
                pair for pair in _pairs(cause.suspects[0], others, lead) if lead.fit(pair) is Fit.REPRODUCED
            ]
            matches = [frozenset(one for one in left if one.fit(pair) in MATCHES) for pair in pairs]
            for pair, matched in sorted(zip(pairs, matches, strict=True), key=lambda one: -len(one[1]))[:1]:
                if set(pair.parts) & set(known) or len(matched) > _MOST * len(left):
                    found.append(Cause((pair,), matched))
    return found


def _pairs(first: Suspect, others: Sequence[Suspect], lead: Observation) -> Iterator[Both]:
    for other in dict.fromkeys(others):
        is_pair = other is not first and lead.fit(other) is Fit.CONTRADICTED
        if is_pair and isinstance(first, Mistake) and isinstance(other, Mistake):
            yield from (Both.of(first, other), Both.of(other, first))


def _candidates(lead: Observation, wrong: list[Observation], suspects: Sequence[Suspect]) -> list[Suspect]:
    """Where the lead is barely wrong, its true cause may be proved only by another output."""
    matching = [suspect for suspect in suspects if lead.fit(suspect) in MATCHES]
    if not any(lead.fit(suspect) is Fit.REPRODUCED for suspect in matching):
        return []
    return [suspect for suspect in matching if any(one.fit(suspect) is Fit.REPRODUCED for one in wrong)]


def _best(candidates: list[Suspect], wrong: list[Observation], passing: list[Observation]) -> Cause | None:
    matches = {suspect: [one for one in wrong if one.fit(suspect) in MATCHES] for suspect in candidates}
    for count in sorted({len(found) for found in matches.values()}, reverse=True):
        against = {
            suspect: [one for one in (*wrong, *passing) if one.fit(suspect) is Fit.CONTRADICTED]
            for suspect, found in matches.items()
            if len(found) == count
        }
        for leader in sorted(against, key=lambda suspect: len(against[suspect])):
            vetoes = [one for one in against[leader] if not one.is_wrong]
            if (condition := _despite(vetoes, leader, matches[leader], len(wrong))) is None:
                continue
            alike = tuple(
                suspect
                for suspect in against
                if (matches[suspect], len(against[suspect])) == (matches[leader], len(against[leader]))
            )
            if _is_guess(leader):  # each is a true description, and the first is the plainest
                alike = (leader,)
            return Cause(alike, frozenset(matches[leader]), condition) if len(alike) <= _MOST_ALIKE else None
    return None


def _is_guess(suspect: Suspect) -> bool:
    return isinstance(suspect, Guess | Both)


def _is_proved(suspect: Suspect, matches: Iterable[Observation]) -> bool:
    return are_telling(one for one in matches if one.fit(suspect) is Fit.REPRODUCED)


def _despite(
    vetoes: list[Observation], suspect: Suspect, matches: list[Observation], wrong: int
) -> str | None:
    """None if the passing calls in which the suspect would show rule it out; else what sets those apart."""
    if len(vetoes) * _MATCHES_PER_VETO <= len(matches):
        return ""
    is_proved = _is_proved(suspect, matches)

    def is_branch(trait: Trait) -> bool:
        # Many mistakes give the same NaN or zero, so there only another mode may excuse a pass.
        if not is_proved:
            return trait.kind == "word"
        return _is_guess(suspect) or not trait.is_of_data

    unit = "layer" if matches[0].is_own_code else "call"
    if condition := condition_for(
        [one.traits for one in matches], [one.traits for one in vetoes], is_branch, unit
    ):
        return condition.text
    paths = {one.code_path for one in matches}
    if not any(one.code_path in paths for one in vetoes) or (is_proved and matches[0].is_own_code):
        return ""
    if is_proved and _is_guess(suspect) and len(matches) > _MOST * wrong:
        return "other calls in which that would show pass"
    return None


def _accounts_for_misses(
    cause: Cause, causes: list[Cause], wrong: list[Observation], passing: list[Observation]
) -> bool:
    """A wrong output that a suspect would change, but does not give, needs a second mistake to explain it."""
    suspect, left = cause.suspects[0], _left(wrong, causes)
    if isinstance(suspect, Both) and not isinstance(suspect.parts[0], Guess):
        return True
    is_proved = _is_proved(suspect, cause.matches)
    if is_proved and all(one.is_own_code for one in cause.matches):
        return True
    signatures = {errors.signature for one in cause.matches for errors in one.errors.values()}
    others = [other.suspects[0] for other in causes if other is not cause]
    paired = {one for other in causes if isinstance(other.suspects[0], Both) for one in other.matches}
    misses = [
        one
        for one in wrong
        if one.fit(suspect) is Fit.CONTRADICTED
        and one not in paired
        and not (one in left and any(one.fit(other) is Fit.CONTRADICTED for other in others))
    ]
    apart = [one for one in left if one.fit(suspect) is Fit.SILENT]
    if not is_proved and len(signatures) == 1 and signatures != {""}:
        # The same NaN or zero elsewhere is the same mistake, and so not this one.
        alike = [one for one in left if {errors.signature for errors in one.errors.values()} == signatures]
        misses = list({*misses, *alike})
    in_suites = [sum(not one.is_probe for one in side) for side in (misses, cause.matches)]
    if all(
        missed * _MATCHES_PER_MISS <= matched
        for missed, matched in (in_suites, (len(misses), len(cause.matches)))
    ):
        return True
    return (
        is_proved and len(apart) > 1 and _follow_one_condition([*apart, *misses], [*cause.matches, *passing])
    )


def _follow_one_condition(failing: list[Observation], others: list[Observation]) -> bool:
    return bool(condition_for([one.traits for one in failing], [one.traits for one in others]))
