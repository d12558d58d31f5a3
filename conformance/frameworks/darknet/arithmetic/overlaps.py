"""How much each pair of boxes overlaps, by the measures that darknet suppresses with."""

from dataclasses import replace
from typing import Literal

import numpy as np

from conformance.bounds import Bounded
from conformance.bounds.decisions import is_zero, product
from conformance.bounds.functions import POW_ULPS, monotone
from conformance.bounds.pieces import difference, joined, kink, largest, where

NmsKind = Literal["default", "greedynms", "diounms", "cornersnms"]
GREEDY_BETA = 0.6


def overlaps(boxes: Bounded, kind: NmsKind = "default", beta: float = GREEDY_BETA) -> Bounded:
    """From boxes [N, rows, 4] to [N, rows, rows]: the IoU, less DIoU's penalty if the kind has one."""
    center, half = boxes[..., :2], boxes[..., 2:] / 2
    low, high = difference(center, half), difference(center, -half)
    # Sizes and centres are taken from the corners, whose rounding a port that keeps only corners inherits.
    areas = _area(difference(high, low))
    sides = difference(-larger(-high), larger(low))
    shared = _area(kink(sides, 0, sides, 0.0))
    iou = _quotient(shared, (areas[:, :, None] + areas[:, None, :] - shared).settled())
    if kind in ("default", "cornersnms"):
        return iou
    center = difference(high, -low) / 2
    distance = _squared_length(difference(center[:, :, None], center[:, None, :]))
    diagonal = _squared_length(difference(larger(high), -larger(-low)))
    return difference(iou, _power(_quotient(distance, diagonal), beta if kind == "diounms" else GREEDY_BETA))


def larger(edges: Bounded) -> Bounded:
    """Of each pair of boxes."""
    pairs = [edges[:, :, None], edges[:, None, :]]
    return largest(joined(pairs, lambda arrays: np.stack(np.broadcast_arrays(*arrays))), axis=0)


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
