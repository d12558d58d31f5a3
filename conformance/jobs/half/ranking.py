"""Correcting the estimated shares of the change, by runs in which one node alone rounds."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from conformance.arrays import Floats
from conformance.jobs.half.emulator import Emulator, Kept
from conformance.jobs.half.survey import Survey
from conformance.jobs.half.trials import Baseline, Run

# In elements computed, so that the answer does not depend on the machine. It takes a second or two.
_BUDGET = 150_000_000
_PER_NODE = 30_000


def corrected(emulator: Emulator, blame: Floats, worst: Survey, sizes: Sequence[int]) -> Floats:
    """For as many of the largest as the budget allows, on one input. `sizes` are of the nodes' outputs."""
    to_the_end = np.cumsum(np.add(sizes, _PER_NODE)[::-1])[::-1]
    order = np.argsort(-worst.blame, kind="stable")[: np.count_nonzero(worst.blame)]
    chosen = order[np.cumsum(to_the_end[order]) <= _BUDGET - to_the_end[0]]
    result = blame.copy()
    for place, measured in measured_blame(emulator, worst.baseline, chosen.tolist()):
        result[place] *= measured / worst.blame[place]
    return result


def measured_blame(
    emulator: Emulator, baseline: Baseline, places: Iterable[int]
) -> Iterator[tuple[int, float]]:
    run, everything = Run.start(emulator, baseline), Kept(range(len(baseline.graph.nodes)))
    for place in sorted(places):
        run.advance(place, everything)
        branch = run.branch()
        branch.advance(place + 1, Kept())  # which leaves rounding its inputs to the nodes that made them
        yield place, sum(change.rms**2 for change in branch.changes(everything).values())
