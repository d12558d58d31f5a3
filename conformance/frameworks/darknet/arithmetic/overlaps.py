"""How much each pair of boxes overlaps, by the measures that darknet suppresses with."""

from dataclasses import replace
from typing import Literal

import numpy as np

from conformance.bounds import Bounded
from conformance.bounds.decisions import is_zero, product
from conformance.bounds.functions import POW_ULPS, monotone
from conformance.bounds.pieces import difference, joined, kink, largest, where
from conformance.errors import InputError

NmsKind = Literal["default", "greedynms", "diounms", "cornersnms"]
GREEDY_BETA = 0.6
# Every pair at once takes some hundred bytes for each.
_MOST_PAIRS = 1 << 21


def overlaps(boxes: Bounded, kind: NmsKind = "default", beta: float = GREEDY_BETA) -> Bounded:
    """From boxes [N, rows, 4] to [N, rows, rows]."""
    check_pairs(boxes)
    return overlap(boxes[:, :, None], boxes[:, None, :], kind, beta)


def check_pairs(boxes: Bounded) -> None:
    if boxes.shape[0] * boxes.shape[1] ** 2 > _MOST_PAIRS:
        raise InputError(f"{boxes.shape[1]:,} rows are too many to hold every pair")


def overlap(one: Bounded, other: Bounded, kind: NmsKind, beta: float) -> Bounded:
    """Of boxes [..., 4]: the IoU, less DIoU's penalty if the kind has one."""
    (low, high), (other_low, other_high) = corners(one), corners(other)
    # Sizes and centres are taken from the corners, whose rounding a port that keeps only corners inherits.
    areas = _area(difference(high, low)) + _area(difference(other_high, other_low))
    sides = difference(-_larger(-high, -other_high), _larger(low, other_low))
    shared = _area(kink(sides, 0, sides, 0.0))
    iou = _quotient(shared, (areas - shared).settled())
    if kind in ("default", "cornersnms"):
        return iou
    center, other_center = difference(high, -low) / 2, difference(other_high, -other_low) / 2
    distance = _squared_length(difference(center, other_center))
    diagonal = _squared_length(difference(_larger(high, other_high), -_larger(-low, -other_low)))
    return difference(iou, _power(_quotient(distance, diagonal), beta if kind == "diounms" else GREEDY_BETA))


def corners(boxes: Bounded) -> tuple[Bounded, Bounded]:
    center, half = boxes[..., :2], boxes[..., 2:] / 2
    return difference(center, half), difference(center, -half)


def larger(edges: Bounded) -> Bounded:
    """Of each pair of boxes."""
    check_pairs(edges)
    return _larger(edges[:, :, None], edges[:, None, :])


def _larger(one: Bounded, other: Bounded) -> Bounded:
    return largest(joined([one, other], lambda arrays: np.stack(np.broadcast_arrays(*arrays))), axis=0)


def _area(sides: Bounded) -> Bounded:
    area = product(sides[..., 0], sides[..., 1])
    return where(~(is_zero(sides[..., 0]) | is_zero(sides[..., 1])), area, 0.0)


def _squared_length(sides: Bounded) -> Bounded:
    return product(sides, sides).sum(-1).settled()


def _quotient(dividend: Bounded, divisor: Bounded) -> Bounded:
    """Dividing by a power of two is exact. 0 / 0 exceeds no threshold, and nor does 0."""
    quotient = dividend / divisor
    is_exact = (dividend.radius == 0) & (divisor.radius == 0) & (np.frexp(divisor.value)[0] == 0.5)
    quotient = replace(quotient, radius=np.where(is_exact, 0.0, quotient.radius))
    return where(~is_zero(dividend), quotient, 0.0)


def _power(ratio: Bounded, exponent: float) -> Bounded:
    """For a ratio that no rounding makes negative, and that is exactly zero for concentric boxes."""
    sensitivity = np.nan_to_num(np.abs(exponent * np.log(ratio.value)), posinf=0.0)
    raised = monotone(lambda value: np.maximum(value, 0) ** exponent, ratio, POW_ULPS + sensitivity)
    return where(~is_zero(ratio), raised, 0.0)
