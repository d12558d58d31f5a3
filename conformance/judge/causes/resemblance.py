"""Suspects that give most of a port's wrong values, though not its whole outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

from conformance.judge.causes.catalogue import Both, Guess, Mistake
from conformance.judge.causes.observations import Fit, Observation, are_telling
from conformance.judge.causes.search import Guesser, leads_among

_MOST = 0.7
_SAMPLE = 24
_MOST_TRIED = 6


@dataclass(frozen=True)
class Resemblance:
    suspect: Mistake
    share: float  # of the wrong elements that it gives, on average
    is_local: bool  # it would change other elements too, which the port has right


def resemblance(
    wrong: Sequence[Observation], passing: Sequence[Observation], guess: Guesser
) -> Resemblance | None:
    telling = [one for one in wrong if are_telling([one]) or one.errors.keys() - _blank(one)]
    if 2 * len(telling) < len(wrong) or not are_telling(telling):
        return None
    sample = telling[:: len(telling) // _SAMPLE + 1]
    close = {
        suspect.name: suspect
        for lead in leads_among(telling)
        for suspect in (*lead.suspects, *guess(lead))
        if isinstance(suspect, Mistake) and not isinstance(suspect, Both)
        if lead.overlap(suspect).of_errors >= (1 if isinstance(suspect, Guess) else _MOST)
    }
    found = [_measured(suspect, sample, passing) for suspect in list(close.values())[:_MOST_TRIED]]
    # What the port does in one place is better said without the catalogue's account of why.
    return max(
        filter(None, found),
        key=lambda one: (one.share, one.is_local == isinstance(one.suspect, Guess)),
        default=None,
    )


def _blank(one: Observation) -> set[str]:
    return {name for name, errors in one.errors.items() if errors.signature in ("0.0", "-0.0", "nan")}


def _measured(
    suspect: Mistake, sample: Sequence[Observation], passing: Sequence[Observation]
) -> Resemblance | None:
    overlaps = [one.overlap(suspect) for one in sample]
    share = mean(one.of_errors for one in overlaps)
    is_local = mean(one.of_changes for one in overlaps) < _MOST
    if share < (0.9 if is_local or isinstance(suspect, Guess) else _MOST):
        return None
    if not is_local and not isinstance(suspect, Guess):
        is_local = 2 * sum(one.fit(suspect) is Fit.CONTRADICTED for one in passing) > len(sample)
    return Resemblance(suspect, share, is_local)
