"""The state of a shrink: the simplest failure so far, and what is left of the budget."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Profile
from conformance.jobs.shrink.failure import Failure, failures
from conformance.jobs.shrink.order import complexity
from conformance.spec import Call, Outcome


class BudgetSpent(Exception):
    pass


@dataclass
class Search:
    run: Callable[[Call], Outcome]
    profile: Profile
    best: Failure
    budget: int  # runs of the backend
    runs: int = 0
    with_own_values: Failure | None = None  # the best before its values were shrunk
    _tried: set[str] = field(default_factory=set)

    def accepts(self, call: Call, *, same_outputs: bool = False) -> bool:
        """Take `call` if it is simpler and fails in the same way.

        Leaving an option out could bring in another bug, a wrong default, so it demands `same_outputs`.
        """
        if call.digest() in self._tried or complexity(call) >= complexity(self.best.call):
            return False
        try:
            call.expect(self.profile)
        except (ValueError, IndexError):  # the options and tensors do not fit together
            return False
        if self.runs == self.budget:
            raise BudgetSpent
        self._tried.add(call.digest())
        self.runs += 1
        found = [one for one in failures(call, self.run(call), self.profile) if one.kind == self.best.kind]
        if not found or (same_outputs and not _alike(found[-1], self.best)):
            return False
        self.best = found[-1]  # a network is first cut off after the layer in question
        return True

    def accepts_any(self, calls: Iterable[Call]) -> bool:
        return any(self.accepts(call) for call in calls)


def _alike(first: Failure, second: Failure) -> bool:
    right = ({name: one.value for name, one in failure.expected.items()} for failure in (first, second))
    return _equal(*right) and _equal(first.outcome.outputs, second.outcome.outputs)


def _equal(first: Mapping[str, Array], second: Mapping[str, Array]) -> bool:
    return first.keys() == second.keys() and all(
        np.array_equal(tensor, second[name], equal_nan=True) for name, tensor in first.items()
    )
