"""Failures that a case does not show by itself: a port that keeps state, or caches by too little."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np

from conformance.jobs.run.live_port import LivePort, started
from conformance.jobs.run.plan import Plan
from conformance.judge.causes.diagnose import Diagnosis
from conformance.spec import Call, Case, Port
from conformance.spec.generated import all_cases
from conformance.spec.selection import select
from conformance.wording import counted

DEPENDS = "depends on earlier calls"

_MOST_RUN_AGAIN = 48
_SECONDS_TO_RUN_AGAIN, _SECONDS_TO_NARROW = 5, 60
_MOST_RUN_ALONE = 3
_MOST_NAMED = 4


@dataclass(frozen=True)
class History:
    port: Port
    plan: Plan
    cases: Sequence[Case]  # all that the port ran, in order
    _start: float = field(default_factory=time.monotonic, init=False)

    def dependent(self, failing: Sequence[Case], fresh: LivePort) -> list[Case]:
        """Those that pass after other calls than they had before them. The first one passes alone."""
        first, *rest = failing
        changed = [first] * fresh.passes(first)
        deadline = time.monotonic() + _SECONDS_TO_RUN_AGAIN
        backwards = takewhile(lambda _: time.monotonic() < deadline, reversed(rest[:_MOST_RUN_AGAIN]))
        changed += filter(fresh.passes, backwards)
        tried = changed[:_MOST_RUN_ALONE]
        alone = next((case for case in tried if case is first or not self._fails_after([], case)), None)
        if alone is None:
            return []
        same = [case for case in failing if case not in changed]
        sample = same[:: len(same) // _MOST_RUN_ALONE + 1]
        found = changed if any(self._fails_after([], case) for case in sample) else failing
        return list(dict.fromkeys([alone, *found]))

    def diagnosis(self, case: Case) -> Diagnosis:
        """Of a case that passes alone."""
        earlier = next((one for one in self._histories(case) if one and self._fails_after(one, case)), None)
        if earlier is None:
            text = (
                f"{DEPENDS}, or on chance: {case.id} passes in a fresh process, and when the run is "
                "repeated. Look for a cache keyed by an address, memory that is read before it is written, "
                "or a race"
            )
            return Diagnosis(text, is_complete=True, rerun=self._rerun(self._all_of([case])))
        earlier = self._fewest(earlier, case)
        selection = " or ".join(one.id for one in (*earlier, case))
        if len(earlier) > _MOST_NAMED or not self._shows(selection, earlier, case):
            selection = self._all_of([*earlier, case])
        after = counted(len(earlier), "other case")
        if len(earlier) == 1:
            after = earlier[0].id + _difference(earlier[0].call(), case.call())
        text = f"{DEPENDS}: {case.id} passes in a fresh process, and fails after {after}"
        hint = "Look for a cache whose key lacks something, or a buffer that is not cleared"
        return Diagnosis(f"{text}. {hint}", is_complete=True, rerun=self._rerun(selection))

    def _histories(self, case: Case) -> Iterator[list[Case]]:
        """Each trial costs a process, so the usual culprits come first: the last call, and the same shape."""
        before = list(self.cases[: self.cases.index(case)])
        own = [one for one in before if one.op == case.op]
        alike = [one for one in own if one.settings.get("shape") == case.settings.get("shape")]
        others = [one for one in before if one.op == case.op or not one.is_big]
        return map(list, dict.fromkeys(map(tuple, (own[-1:], alike[:1], alike, own, others))))

    def _fails_after(self, earlier: Sequence[Case], case: Case) -> bool:
        with started(self.port, self.plan, earlier) as fresh:
            return not fresh.passes(case)

    def _fewest(self, earlier: list[Case], case: Case) -> list[Case]:
        while len(earlier) > 1 and time.monotonic() < self._start + _SECONDS_TO_NARROW:
            halves = (earlier[len(earlier) // 2 :], earlier[: len(earlier) // 2])
            if not (half := next((one for one in halves if self._fails_after(one, case)), None)):
                break
            earlier = half
        return earlier

    def _shows(self, selection: str, earlier: Sequence[Case], case: Case) -> bool:
        """One id may be part of another, which the command would then run too."""
        ran = {one.id: one for one in self.cases}
        chosen = select(all_cases(self.plan.suites, seed=self.plan.seed), selection)
        order = [ran[one.id] for one in chosen if one.id in ran]
        if case not in order:
            return False
        before = order[: order.index(case)]
        return before == earlier or self._fails_after(before, case)

    def _all_of(self, cases: Sequence[Case]) -> str:
        ops = " or ".join(dict.fromkeys(f"{one.op}/" for one in cases))
        return f"({self.plan.selection}) and ({ops})" if self.plan.selection else ops

    def _rerun(self, selection: str) -> str:
        return f"{self.plan.rerun([self.port.source], selection)} --jobs 1"


def _difference(first: Call, second: Call) -> str:
    """Between calls on the same shape, what a cache's key would have to hold."""
    if first.name != second.name or [x.shape for x in first.inputs[:1]] != [
        x.shape for x in second.inputs[:1]
    ]:
        return ""
    ours, theirs = (call.keywords | call.tensors for call in (first, second))
    names = [
        f"`{name}`"
        for name in ours | theirs
        if np.asarray(ours.get(name)).tobytes() != np.asarray(theirs.get(name)).tobytes()
    ]
    return f", which has the same shape and differs in {', '.join(names)}" if names else ""
