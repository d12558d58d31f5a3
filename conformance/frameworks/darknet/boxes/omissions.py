"""Why a port leaves out the boxes that it does: a threshold, a limit on their number, or suppression.

Their settings are the port's to choose, but one choice must account for all that is kept and left out.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.bounds.profile import SINGLE, Profile
from conformance.frameworks.darknet.boxes.reading import Reading
from conformance.frameworks.darknet.detections import overlaps, suppression_of

# Past these, a threshold or a suppression could as well be a port that loses boxes.
HIGHEST_THRESHOLD = 0.5
_LEAST_OVERLAP = 0.25
_TOLERANCE, _HALF_TOLERANCE = 1e-3, 3e-2  # within which two scores or overlaps may rank either way
_MOST_PAIRS = 1 << 22


@dataclass(frozen=True)
class Omissions:
    lowest_kept: float = np.inf
    highest_lost: float = 0.0  # the best score left out that nothing but a threshold would account for
    head: str = ""  # of that one
    suppression: str = ""  # how the port suppresses, if it shows that it does
    threshold: str = "score"  # what its threshold is on

    def joined(self, other: "Omissions") -> "Omissions":
        worse = max(self, other, key=lambda one: one.highest_lost)
        lowest = min(self.lowest_kept, other.lowest_kept)
        return Omissions(
            lowest, worse.highest_lost, worse.head, self.suppression or other.suppression, worse.threshold
        )

    @property
    def is_inconsistent(self) -> bool:
        return self.highest_lost > self.lowest_kept

    def __str__(self) -> str:
        kept = f"keeps one of {self.lowest_kept:.3g}" if self.lowest_kept < np.inf else "keeps none"
        return (
            f"leaves out a box of layer {self.head} whose {self.threshold} is {self.highest_lost:.3g} "
            f"and that no kept box suppresses, and {kept}"
        )


def omissions(reading: Reading, profile: Profile) -> Omissions:
    tolerance = _TOLERANCE if profile.multiplicand.bits >= SINGLE.bits else _HALF_TOLERANCE
    table = reading.table
    kept = np.zeros(table.scores.shape, bool)
    np.logical_or.at(kept, (reading.items, reading.rows), reading.scores != 0)
    offered = (
        np.ones(table.scores.shape[1], bool)
        if reading.is_list
        else np.isin(np.arange(len(kept[0])), reading.rows)
    )
    found = Omissions()
    for item, own in enumerate(kept):
        # A tiny score may round to zero.
        lost = ~own & offered[:, None] & (table.scores[item] > tolerance / 10)
        if lost.any():
            found = found.joined(_of_item(reading, item, own, lost, tolerance))
    return found


def _of_item(reading: Reading, item: int, kept: Mask, lost: Mask, tolerance: float) -> Omissions:
    table, scores = reading.table, reading.table.scores[item]
    best = np.where(kept, scores, 0).max(1, keepdims=True)
    # One class for each box, which must then be its best.
    if kept.sum(1).max() <= 1:
        rivals = np.where(best > 0, scores > best * (1 + tolerance), scores >= scores.max(1, keepdims=True))
        lost = lost & rivals
    if not _is_limit(int(kept.sum())):
        lost = lost & ~(
            _full_classes(kept) & (scores < np.where(kept, scores, np.inf).min(0) * (1 + tolerance))
        )
    found = []
    for threshold, ranks in (
        ("score", scores),
        ("objectness", np.broadcast_to(table.objectness[item, :, None], scores.shape)),
    ):
        lowest = ranks[kept].min(initial=np.inf)
        rows, labels = np.nonzero(lost & (ranks > min(lowest, 1) / 4))
        order = np.argsort(-ranks[rows, labels])[: _MOST_PAIRS // (kept.sum() + 1)]
        rows, labels = rows[order], labels[order]
        for how, is_suppressed in _suppressions(reading, item, kept, rows, labels, tolerance):
            first = np.flatnonzero(~is_suppressed)[:1]
            highest = float(ranks[rows[first], labels[first]].max(initial=0)) / (1 + tolerance)
            head = table.heads[int(table.head_of(rows[first]).max(initial=0))].name
            shown = how * bool((is_suppressed & (ranks[rows, labels] > lowest * (1 + tolerance))).any())
            is_cut = _is_limit(int(kept.sum())) and highest <= lowest
            found.append(Omissions(float(lowest), 0.0 if is_cut else highest, head, shown, threshold))
        if fitting := [one for one in found if not one.is_inconsistent]:
            return min(fitting, key=lambda one: one.highest_lost)
    return min((one for one in found if one.threshold == "score"), key=lambda one: one.highest_lost)


def _is_limit(count: int) -> bool:
    """Whether someone may have chosen it as the most boxes to keep."""
    return count >= 8 and (count % 10 == 0 or count == 25 or count.bit_count() == 1)


def _full_classes(kept: Mask) -> Mask:
    counts = kept.sum(0)
    return np.asarray((counts == counts.max()) & _is_limit(int(counts.max())))


def _suppressions(
    reading: Reading, item: int, kept: Mask, rows: Array, labels: Array, tolerance: float
) -> list[tuple[str, Mask]]:
    """What each way of suppressing would remove, at the lowest threshold that spares those kept."""
    table, boxes, scores = reading.table, reading.table.boxes[item], reading.table.scores[item]
    own_rows, own_labels = np.nonzero(kept)
    found = [("", np.zeros(len(rows), bool))]
    if not 0 < len(own_rows) ** 2 <= 16 * _MOST_PAIRS:
        return found
    heads, objectness = table.head_of(np.arange(len(boxes))), table.objectness[item]
    for kind in dict.fromkeys([("default", 0.0), suppression_of(table.heads)]):
        among, between = (overlaps(boxes[one], boxes[own_rows], *kind) for one in (own_rows, rows))
        # A box does not suppress its own other classes, or a class that is lost throughout would pass.
        among[own_rows[:, None] == own_rows] = between[rows[:, None] == own_rows] = 0
        precedes = {
            "": scores[own_rows, own_labels] * (1 + tolerance) >= scores[rows, labels][:, None],
            " by objectness": objectness[own_rows] * (1 + tolerance) >= objectness[rows][:, None],
        }
        for by_head, by_class, rank in itertools.product((False, True), (True, False), precedes):

            def competing(
                overlap: Floats,
                some_rows: Array,
                some_labels: Array,
                by_head: bool = by_head,
                by_class: bool = by_class,
            ) -> Floats:
                is_rival = (some_labels[:, None] == own_labels) | (not by_class)
                return np.where(
                    is_rival & ((heads[some_rows, None] == heads[own_rows]) | (not by_head)), overlap, 0
                )

            spared = np.nanmax(competing(among, own_rows, own_labels), initial=0)
            overlap = np.where(precedes[rank], competing(between, rows, labels), 0).max(1, initial=0)
            how = (
                ("within each class" if by_class else "across classes") + " and head by head" * by_head + rank
            )
            found.append((how, overlap > max(spared - tolerance, _LEAST_OVERLAP)))
    return found
