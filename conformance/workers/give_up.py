"""When to stop sending cases to a backend that keeps hanging or crashing.

Losses are charged at fixed prices and in the cases' order, never by the clock, so that the same cases are
left out for any number of workers.
"""

from collections import defaultdict
from dataclasses import dataclass, field

CRASH_SECONDS = 2  # about what loading a backend again takes
MAX_OP_SECONDS = 180
MAX_STREAK_SECONDS = 600


@dataclass
class GiveUp:
    _hangs: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # by op
    _crashes: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # since its last answer
    _streak: float = 0  # over all ops, since the last answer

    def answered(self, op: str) -> None:
        self._streak = self._crashes[op] = 0

    def lost(self, op: str, waited: float | None) -> None:
        """`waited` is the time limit that a case outlasted, or None for a crash."""
        price = max(waited or 0, CRASH_SECONDS)
        # However long the time limit, one hang is never enough.
        price = min(price, MAX_OP_SECONDS / 3)
        (self._hangs if waited else self._crashes)[op] += price
        self._streak += price

    @property
    def is_untroubled(self) -> bool:
        return not self._streak

    def refusal(self, op: str) -> str:
        """Why no further case of `op` is run, or nothing."""
        if self._hangs[op] + self._crashes[op] >= MAX_OP_SECONDS:
            return f"not run: too many earlier cases of {op} hung or crashed; -k runs this one alone"
        if self._streak >= MAX_STREAK_SECONDS:
            return "not run: too many cases in a row hung or crashed; -k runs this one alone"
        return ""
