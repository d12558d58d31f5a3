"""Which generated cases a backend is too slow for, going by the time that it took for the op's earlier ones.

A case that runs out of time is excused only if those times foretold it. Otherwise the backend hangs.
"""

import statistics
from collections import defaultdict
from dataclasses import dataclass, field

from conformance.spec import Case
from conformance.spec.case import Tier

# As multiples of --timeout: what all of an op's cases of one tier may take; then, for a single big case,
# the longest forecast at which it is begun, the least that excuses it, and when it is then cut off.
_BUDGET = 2
_LONGEST_FORECAST = 1 / 10
_LEAST_WARNING = 1 / 30
_CUT_OFF = 1 / 3
# The time of a case this many times smaller is mostly overhead, and foretells nothing.
_REACH = 64
_ALIKE, _LATEST, _EVIDENCE = 12, 4, 3


@dataclass
class Pace:
    timeout: float
    # By tier, the work and the seconds of each case.
    _times: dict[Tier, list[tuple[int, float]]] = field(default_factory=lambda: defaultdict(list))

    def took(self, case: Case, seconds: float) -> None:
        self._times[case.tier].append((case.work, seconds))

    def is_too_slow(self, case: Case) -> bool:
        """Even at its best rate near that size, and without what every call costs, such as compiling."""
        if not case.tier:
            return False
        overhead = statistics.median([seconds for _, seconds in self._times[""]] or [0.0])
        earlier = [(work, seconds - overhead) for work, seconds in self._times[case.tier] if work]
        if sum(seconds for _, seconds in earlier) > _BUDGET * self.timeout:
            return True
        alike = [(work, seconds) for work, seconds in earlier if work * _ALIKE >= case.work]
        rate = min((seconds / work for work, seconds in alike + earlier[-_LATEST:]), default=0)
        # The first calls may be slow for a reason that does not last, such as an import.
        return (
            case.is_big and len(earlier) >= _EVIDENCE and case.work * rate > _LONGEST_FORECAST * self.timeout
        )

    def excusing_limit(self, case: Case) -> float | None:
        """The seconds after which the case is skipped as too slow, unless slowness cannot be the reason."""
        forecasts = [
            case.work * seconds / work
            for times in self._times.values()
            for work, seconds in times
            if work * _REACH >= case.work > 0
        ]
        if not forecasts:
            return self.timeout if case.is_big else None
        if max(forecasts) <= _LEAST_WARNING * self.timeout:
            return None
        return _CUT_OFF * self.timeout if case.is_big else self.timeout
