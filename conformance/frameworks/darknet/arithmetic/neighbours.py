"""The pairs of boxes that may suppress each other, found without a table of all pairs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.bounds import Bounded
from conformance.bounds.decisions import Decision, exceeds
from conformance.frameworks.darknet.arithmetic.overlaps import NmsKind, corners, overlap

_BLOCK = 128
_PAIRS_AT_ONCE = 1 << 15
# More roundings than any formula for the IoU has after the corners.
_ROUNDINGS = 32


@dataclass(frozen=True)
class Pairs:
    """Each pair once. Those that are not here surely do not overlap by more than the threshold."""

    first: Array
    second: Array
    overlapping: Decision


def overlapping_pairs(boxes: Bounded, rows: Array, thresh: float, kind: NmsKind, beta: float) -> Pairs:
    """Among these `rows` of boxes [rows, 4]. Only pairs near the threshold need the bounded formula."""
    found = [(rows[:0], rows[:0], np.ones(0, bool)), *_screened(boxes[rows], thresh)]
    first, second, is_above = (np.concatenate(part) for part in zip(*found, strict=True))
    first, second = rows[first], rows[second]
    decided = np.ones((3, len(first)), bool)
    near = np.flatnonzero(~is_above | (kind not in ("default", "cornersnms")))
    for part in (near[start : start + _PAIRS_AT_ONCE] for start in range(0, len(near), _PAIRS_AT_ONCE)):
        decision = exceeds(overlap(boxes[first[part]], boxes[second[part]], kind, beta), thresh)
        decided[:, part] = decision.nominal, decision.surely, decision.possibly
    return Pairs(first, second, Decision(*decided))


def _screened(boxes: Bounded, thresh: float) -> Iterator[tuple[Array, Array, Mask]]:
    """The pairs whose IoU is not plainly below `thresh`, and whether it is plainly above."""
    low, high = corners(boxes)
    profile = boxes.profile
    slack, tiny = 1 + _ROUNDINGS * profile.storage.unit, _ROUNDINGS * profile.underflow
    doubt = 2 * (low.radius + high.radius)
    outer = np.stack([low.value - doubt, high.value + doubt]).transpose(0, 2, 1)  # [side, axis, row]
    inner = np.stack([low.value + doubt, high.value - doubt]).transpose(0, 2, 1)
    most, least = _areas(*outer), _areas(*inner)
    # NaN, a negative side or an overflow leaves nothing plain.
    is_odd = ~((4 * most < profile.largest) & (boxes.value[:, 2:] >= 0).all(1))
    outer[0, :, is_odd], outer[1, :, is_odd] = -np.inf, np.inf
    for one, other in _touching(outer):
        shared_most, shared_least = (
            _areas(np.maximum(start[:, one], start[:, other]), np.minimum(end[:, one], end[:, other]))
            for start, end in (outer, inner)
        )
        is_plain = ~(is_odd[one] | is_odd[other])
        is_below = (shared_most + tiny) * slack < thresh * (least[one] + least[other] - shared_most - tiny)
        is_above = shared_least - tiny > thresh * slack * (most[one] + most[other] - shared_least + tiny)
        kept = ~(is_below & is_plain)
        yield one[kept], other[kept], (is_above & is_plain)[kept]


def _areas(low: Floats, high: Floats) -> Floats:
    width, height = np.maximum(high - low, 0)
    return np.asarray(width * height)


def _touching(edges: Floats) -> Iterator[tuple[Array, Array]]:
    """Boxes are put in strips from top to bottom, so that a block of them is near few others."""
    count = edges.shape[-1]
    strips = np.argsort(np.argsort(edges[0, 1])) // int(np.sqrt(count * _BLOCK) + 1)
    order = np.lexsort((edges[0, 0], strips))
    (left, top), (right, bottom) = np.ascontiguousarray(edges[..., order])

    def meet(rows: slice | Array, bounds: tuple[Array, ...]) -> Mask:
        across = (left[rows] <= bounds[2]) & (right[rows] >= bounds[0])
        return np.asarray(across & (top[rows] <= bounds[3]) & (bottom[rows] >= bounds[1]))

    for start in range(0, count, _BLOCK):
        block = tuple(side[start : start + _BLOCK, None] for side in (left, top, right, bottom))
        hull = block[0].min(), block[1].min(), block[2].max(), block[3].max()
        near = start + np.flatnonzero(meet(slice(start, None), hull))
        own, others = np.nonzero(meet(near, block) & (near > start + np.arange(len(block[0]))[:, None]))
        yield order[start + own], order[near[others]]
