"""The search through one port's outputs of one op, within limits on work and time."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate

from conformance.judge.causes.catalogue import Both, Guess, Mistake, Suspect
from conformance.judge.causes.conditions import condition_for
from conformance.judge.causes.fitting import fitted_to, results_changed
from conformance.judge.causes.guesses import guesses_for
from conformance.judge.causes.observations import LARGE, CallObservation, Fit, Observation, OutOfTime
from conformance.judge.causes.pattern import chosen
from conformance.judge.causes.patterns import UNCHANGED
from conformance.judge.causes.probes import Prober
from conformance.judge.causes.profiles import flushing_profile, slack_profile
from conformance.judge.causes.resemblance import Resemblance, resemblance
from conformance.judge.causes.search import MATCHES, Cause, find_causes
from conformance.judge.causes.wording import Diagnosis, diagnosis_of, resemblance_text

Calls = list[CallObservation]

# Work, in elements. Every suspect that gets far is tried on the searched outputs, right and wrong.
_SEARCHED_WORK, _LEAST_SEARCHED = 1 << 20, 4
_DESCRIBED_WORK = 1 << 22
_LARGEST_CONFIRMED = 3 << 19
_SMALL, _CHEAP = 1 << 13, 1 << 15
# Of one run of the reference. Fitting takes some hundreds, and trying other options some dozens.
_SECONDS_TO_FIT, _SECONDS_TO_GUESS = 0.04, 0.25
_PROBED_CAUSES = 3
_ENOUGH_CALLS = 12
_NEARLY = 0.9


@dataclass
class OpSearch:
    wrong: Calls  # the smallest first
    passing: Calls
    tries: int
    seconds: float  # of this process, for each stage; one that runs out names nothing
    _guessed: dict[Observation, list[Suspect]] = field(default_factory=dict)

    @classmethod
    def of(cls, observed: Sequence[CallObservation], tries: int, seconds: float) -> "OpSearch":
        wrong = _by_work([one for one in observed if one.is_wrong])
        return cls(wrong, _by_work([one for one in observed if not one.is_wrong]), tries, seconds)

    @property
    def is_layer(self) -> bool:
        return self.wrong[0].is_own_code

    def diagnoses(self, prober: Prober | None = None) -> dict[Observation, Diagnosis]:
        # A layer's profile is the whole model's to choose.
        if not self.is_layer and (advice := flushing_profile(self._searched(), self.wrong[0].profile)):
            return self._with_the_rest(dict.fromkeys(self._searched(), Diagnosis(advice)))
        causes = self._causes(prober)
        larger = [one for one in self.wrong[len(self._searched()) :] if not (causes and one.is_probe)]
        confirmed, unlike = self._confirmed(causes, larger) if causes else ({}, larger)
        causes |= confirmed
        found = {one: diagnosis_of(cause) for one, cause in causes.items()}
        if left := [one for one in self._searched() if one not in causes]:
            found |= self._described([*left, *unlike], [one for one in self.wrong if one in causes])
        elif unlike:  # a second mistake, which only larger calls show
            found |= replace(self, wrong=unlike, seconds=self.seconds / 2).diagnoses()
        return self._with_the_rest(found)

    def _searched(self) -> Calls:
        """Parts of large calls are searched only for want of whole ones."""
        whole = [one for one in self.wrong if one.work <= LARGE]
        return _within(whole, _SEARCHED_WORK, least=_LEAST_SEARCHED) or _within(self.wrong, _DESCRIBED_WORK)

    def _witnesses(self) -> Calls:
        """The passing calls that are heard. If larger ones were, the failures would seem to end at a size."""
        searched = self._searched()
        reach = (
            searched[-1].work if len(searched) < len(self.wrong) else max(2 * searched[-1].work, LARGE // 2)
        )
        near = [one for one in self.passing if _SMALL < one.work <= reach]
        step = sum(one.work for one in near) // _SEARCHED_WORK + 1
        small = [one for one in self.passing if one.work <= _SMALL]
        return list(dict.fromkeys([*small, *near[::step], *near[-_LEAST_SEARCHED:]]))

    def _causes(self, prober: Prober | None) -> dict[Observation, Cause]:
        causes = self._found({}, with_guesses=False)
        if self._is_settled(causes):
            return causes
        # On large calls guessing is slow, and the probes may find small ones that fail.
        if not prober or self.wrong[0].work <= _CHEAP:
            causes = self._found(causes, with_guesses=True)
        if not prober or (self._is_settled(causes) and len(causes) >= _ENOUGH_CALLS):
            return causes
        self._start_clock()
        with suppress(OutOfTime):
            _probe(prober, self._searched(), causes)
        self.wrong = _by_work([*self.wrong, *(one for one in prober.observations if one.is_wrong)])
        self.passing = _by_work([*self.passing, *(one for one in prober.observations if not one.is_wrong)])
        return self._found(self._found({}, with_guesses=False), with_guesses=True)

    def _found(self, otherwise: dict[Observation, Cause], *, with_guesses: bool) -> dict[Observation, Cause]:
        self._start_clock()
        with suppress(OutOfTime):
            heard = [*self._searched(), *self._witnesses()]
            return find_causes(heard, self.tries, self._guesses if with_guesses else None)
        return otherwise

    def _is_settled(self, causes: Mapping[Observation, Cause]) -> bool:
        return all(one in causes and not causes[one].condition for one in self._searched())

    def _start_clock(self) -> None:
        deadline = time.process_time() + self.seconds
        for one in (*self.wrong, *self.passing):
            one.deadline = deadline

    def _guesses(self, lead: Observation) -> list[Suspect]:
        if lead not in self._guessed:
            self._guessed[lead] = _guesses(lead) if isinstance(lead, CallObservation) else []
        return self._guessed[lead]

    def _confirmed(
        self, causes: Mapping[Observation, Cause], larger: Calls
    ) -> tuple[dict[Observation, Cause], Calls]:
        """The causes of smaller calls, tried on these whole; and those that none gives."""
        confirmed: dict[Observation, Cause] = {}
        unlike: Calls = []
        self._start_clock()
        with suppress(OutOfTime):
            for one in (one for one in larger if one.work <= _LARGEST_CONFIRMED):
                whole, known = one.uncut(), dict.fromkeys(causes.values())
                if cause := causes.get(one) or next(
                    (cause for cause in known if whole.fit(cause.suspects[0]) in MATCHES), None
                ):
                    confirmed[one] = cause
                else:
                    unlike.append(one)
        return confirmed, unlike

    def _described(self, failing: Calls, explained: Calls) -> dict[Observation, Diagnosis]:
        """What the wrong values are, where they lie, and in which calls."""
        unknown = [one.work for one in self.wrong if one not in failing and one not in explained]
        # Where another cause gives the whole output, this one does not show.
        others = [one for one in (*self.passing, *explained) if one.work < min(unknown, default=math.inf)]
        condition = condition_for(
            [one.traits for one in failing],
            [one.traits for one in others],
            unit="layer" if self.is_layer else "call",
        )
        when = condition.text if condition else ""
        small = [one for one in self._searched() if one in failing]
        near = self._resemblance(small)
        if not near and not self.is_layer and (advice := slack_profile(small, small[0].profile)):
            return dict.fromkeys(small, Diagnosis("; ".join(filter(None, [advice, when])), is_complete=True))
        reported = _within([one for one in failing if not one.is_probe], _DESCRIBED_WORK)
        shown = list(dict.fromkeys([*small, *reported]))
        patterns = [one.patterns for one in shown]
        what, where = chosen(patterns, "what", [one.traits for one in shown]), chosen(patterns, "where")
        # Some suspect fits nearly any few elements, so one that fits only there needs the place to show it.
        is_like = near and (not near.is_local or any(where) or (when and isinstance(near.suspect, Guess)))
        alike = [*small, *self._also_like(near, shown[len(small) :])] if near and is_like else []
        found: dict[Observation, Diagnosis] = {}
        for one, values, place in zip(shown, what, where, strict=True):
            if near and one in alike and not values.endswith(UNCHANGED):
                values = resemblance_text(near)
            if text := "; ".join(filter(None, [values, place, when])):
                found[one] = Diagnosis(text)
        return found

    def _also_like(self, near: Resemblance, larger: Calls) -> Iterator[CallObservation]:
        with suppress(OutOfTime):
            for one in (one for one in larger if one.work <= _LARGEST_CONFIRMED):
                if one.uncut().overlap(near.suspect).of_errors >= _NEARLY * near.share:
                    yield one

    def _resemblance(self, wrong: Calls) -> Resemblance | None:
        self._start_clock()
        with suppress(OutOfTime):
            return resemblance(wrong, self._witnesses(), self._guesses)
        return None

    def _with_the_rest(self, found: dict[Observation, Diagnosis]) -> dict[Observation, Diagnosis]:
        """A layer that is passed over keeps its own pattern."""
        usual = _commonest([found[one] for one in self._searched() if one in found])
        if not usual or self.is_layer:
            return found
        passed_over = Diagnosis(f"in the op's smaller failing calls: {usual.text}")
        return dict.fromkeys(self.wrong[len(self._searched()) :], passed_over) | found


def _by_work(calls: Calls) -> Calls:
    return sorted(calls, key=lambda one: one.work)


def _within(calls: Calls, work: int, least: int = 1) -> Calls:
    return calls[: max(sum(total <= work for total in accumulate(one.work for one in calls)), least)]


def _commonest(diagnoses: list[Diagnosis]) -> Diagnosis | None:
    return max(dict.fromkeys(diagnoses), key=diagnoses.count, default=None)


def _guesses(lead: CallObservation) -> list[Suspect]:
    if not lead.is_searched:
        return []
    start = time.process_time()
    replace(lead.searched_call).expect(lead.profile)
    seconds = time.process_time() - start
    if seconds > _SECONDS_TO_GUESS or all(
        y.size > 1 and (y == y.flat[0]).all() for y in lead.outputs().values()
    ):
        return []  # too many guesses give one value throughout
    # In a part of a call, the indices are not the whole's.
    guesses = guesses_for(lead.searched_call, with_tensors=lead.is_telling, with_indices=not lead.part)
    if seconds > _SECONDS_TO_FIT:
        return [*guesses, *results_changed(lead)]
    near = [one for one in lead.suspects if isinstance(one, Mistake) and lead.fit(one) is Fit.CONTRADICTED]
    endings = list(results_changed(lead)) if lead.is_telling else []
    return [*guesses, *fitted_to(lead), *(Both.of(ending, one) for one in near for ending in endings)]


def _probe(prober: Prober, wrong: Calls, causes: Mapping[Observation, Cause]) -> None:
    """Around a small failure of each cause, and of none."""
    groups: defaultdict[Cause | None, Calls] = defaultdict(list)
    for one in wrong:
        groups[causes.get(one)].append(one)
    for cause, group in sorted(groups.items(), key=lambda item: item[0] is not None)[:_PROBED_CAUSES]:
        others = [other.suspects[0] for other in groups if other and other is not cause]

        def is_failing(seen: CallObservation, others: list[Suspect] = others) -> bool:
            return seen.is_wrong and not any(seen.fit(other) is Fit.REPRODUCED for other in others)

        telling = [one for one in group if one.is_telling] or group
        is_settled = cause and not cause.condition
        for lead in dict.fromkeys([telling[0], *[telling[len(telling) // 2]] * (not is_settled)]):
            if lead.case:
                prober.explore(lead.case, lead.work, is_failing)
