"""The search for nodes to keep in float32: enough of them, and none that can be spared."""

from collections.abc import Iterable, Sequence

import numpy as np

from conformance.jobs.half.changes import BROKEN, severity
from conformance.jobs.half.emulator import Emulator, Kept
from conformance.jobs.half.survey import survey
from conformance.jobs.half.trials import Baseline, Run
from conformance.progress import Progress

CLOSE = 0.02  # the RMS change that the kept nodes must reach, unless rounding alone is near that or beyond
_MOST_BLAME = 0.9


def nodes_to_keep(
    emulator: Emulator, baselines: Sequence[Baseline], suspects: Kept, progress: Progress
) -> Kept:
    """`suspects` are those that the ranges point to, which as a rule are enough."""
    runs = [Run.start(emulator, baseline) for baseline in baselines]
    for run in runs:
        run.advance(min(suspects, default=0), suspects)
    outcomes = [run.changes(suspects) for run in runs]
    if all(severity(one) <= 1 for one in outcomes):
        reached = max(change.rms for changes in outcomes for change in changes.values())
        return _pruned(runs, suspects, min(max(CLOSE, 2 * reached), BROKEN), progress)
    runs = [Run.start(emulator, baseline) for baseline in baselines]
    return _pruned(runs, _grown(emulator, baselines, suspects), CLOSE, progress)


def with_readers(emulator: Emulator, places: Iterable[int]) -> Kept:
    """A tensor stays in float32 only if its readers do."""
    return frozenset(one for place in places for one in (place, *emulator.after(place)))


def _grown(emulator: Emulator, baselines: Sequence[Baseline], kept: Kept) -> Kept:
    """Add what leads up to an infinity, further back each time, or else the nodes that err most."""
    everything, depth = frozenset(range(len(emulator.subject.graph.nodes))), 2
    while kept != everything:
        surveys = (survey(emulator, baseline.graph, kept) for baseline in baselines)
        failing = (one for one in surveys if severity(one.changes, CLOSE) > 1)
        if (found := next(failing, None)) is None:
            break
        added = {place for place, seen in enumerate(found.seen) if seen.turns_infinite}
        for _ in range(depth):
            added |= {one for place in added for one in emulator.before(place)}
        if found.blame.any() and not (added and any(one.lost for one in found.changes.values())):
            order = np.argsort(-found.blame, kind="stable")
            count = np.searchsorted(np.cumsum(found.blame[order]), _MOST_BLAME * found.blame.sum()) + 1
            added.update(order[:count].tolist())
        grown = kept | with_readers(emulator, added)
        if grown == kept and depth > len(everything):
            return everything
        kept, depth = grown, min(2 * depth, len(everything) + 1)
    return kept


def _pruned(runs: Sequence[Run], kept: Kept, limit: float, progress: Progress) -> Kept:
    """In the graph's order, so that trials share all before their first node; in batches that adapt."""
    waiting, batch, total = sorted(kept), 1, len(kept)
    while waiting:
        progress("finding the nodes to keep", total - len(waiting), total)
        for run in runs:
            run.advance(waiting[0], kept)
        fewer = kept.difference(waiting[:batch])
        if all(run.holds(fewer, limit) for run in runs):
            kept, waiting, batch = fewer, waiting[batch:], 2 * batch
        elif batch > 1:
            batch = min(batch, len(waiting)) // 2 or 1
        else:
            waiting = waiting[1:]
    return kept
