"""The last stages of a detector."""

import math
from typing import Literal

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Bounded, concatenate
from conformance.bounds.products import weighted_sum
from conformance.frameworks.onnx.operators.definition import Site, checked, operator
from conformance.graph.nodes import NoReference

_POSITION_ROUNDINGS = 12
_HALF_PIXEL = 16  # the opset from which RoiAlign shifts its regions by default


@operator("NonMaxSuppression")
def suppress(
    boxes: Bounded,
    scores: Bounded,
    most: Array | None = None,
    overlap: Array | None = None,
    least: Array | None = None,
    *,
    center_point_box: int = 0,
) -> Array:
    """Equal scores keep their order. Where rounding decides any choice, nothing is said of the result."""
    if scores.radius.max(initial=0) > scores.profile.underflow:
        raise NoReference("a rounding may decide the order of its boxes")
    limit, threshold = (0 if one is None or not one.size else one.item() for one in (most, overlap))
    floor = -np.inf if least is None or not least.size else least.item()
    first, second = boxes.value[..., :2], boxes.value[..., 2:]
    if center_point_box:
        first, second = first - second / 2, first + second / 2
    lows, highs = np.minimum(first, second), np.maximum(first, second)
    slack = boxes.doubt.max(-1, initial=0) + boxes.profile.steps(8, 2) * np.abs([lows, highs]).max((0, -1))
    chosen = []
    for item, kind in np.ndindex(scores.shape[:2]):
        order = np.argsort(-scores.value[item, kind], kind="stable")
        waiting = order[scores.value[item, kind, order] > floor]
        for _ in range(min(limit, len(waiting))):
            if not waiting.size:
                break
            chosen.append((item, kind, waiting[0]))
            waiting = waiting[1:][
                _apart(lows[item, waiting], highs[item, waiting], slack[item, waiting], threshold)
            ]
    return np.array(chosen, np.int64).reshape(-1, 3)


def _apart(lows: Floats, highs: Floats, slack: Floats, threshold: float) -> Array:
    """Whether each later box overlaps the first by no more than the threshold."""
    sides = np.minimum(highs[0], highs[1:]) - np.maximum(lows[0], lows[1:])
    shared, areas = np.maximum(sides, 0).prod(-1), (highs - lows).prod(-1)
    excess = shared - threshold * (areas[0] + areas[1:] - shared)
    error = slack[0] + slack[1:]
    doubt = 2 * error * ((highs - lows)[0].sum() + (highs - lows)[1:].sum(-1))
    if ((np.abs(excess) < doubt) & (excess != 0) & (sides.min(-1) > -error)).any():
        raise NoReference("a rounding decides whether two of its boxes overlap too much")
    return excess <= 0


@operator("RoiAlign")
def roi_align(
    x: Bounded,
    regions: Bounded,
    items: Array,
    *,
    coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel", ""] = "",
    mode: Literal["avg"] = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
    site: Site,
) -> Bounded:
    """The mean of bilinear samples is one matrix down the image and one across it."""
    default = "half_pixel" if site.opset >= _HALF_PIXEL else "output_half_pixel"
    is_shifted = (coordinate_transformation_mode or default) == "half_pixel"
    shape = checked([len(items), x.shape[1], output_height, output_width])
    corners = regions.value * spatial_scale - 0.5 * is_shifted
    doubts = regions.doubt.max(-1, initial=0) * abs(spatial_scale)
    results = [x.like(np.zeros((0, *shape[1:])))]
    for item, (left, top, right, bottom), doubt in zip(items, corners, doubts, strict=True):
        pooled = x[item]
        for start, stop, bins in ((left, right, output_width), (top, bottom, output_height)):
            extent = stop - start if is_shifted else max(stop - start, 1)
            error = doubt + x.profile.steps(_POSITION_ROUNDINGS, 2) * (abs(start) + abs(stop) + 1)
            shares = _shares(x, start, extent, bins, sampling_ratio, pooled.shape[-1], error)
            terms = max(int(np.count_nonzero(shares.value, 0).max()), 1)
            pooled = weighted_sum(np.matmul, pooled, shares, terms * terms).transpose(0, 2, 1)
        results.append(pooled[None])
    return concatenate(results, 0)


def _shares(
    x: Bounded, start: float, extent: float, bins: int, ratio: int, length: int, error: float
) -> Bounded:
    """[pixels, bins]. A bin is open where rounding decides its samples' number, or if one is in the image."""
    count = max(ratio or math.ceil(extent / bins), 0)
    checked([length, bins, count])
    positions = start + (np.arange(bins)[:, None] + (np.arange(count) + 0.5) / count) * extent / bins
    beyond = np.maximum(-1 - positions, positions - length)
    distance = np.abs(np.arange(length)[:, None, None] - positions.clip(0, length - 1))
    value = (np.maximum(1 - distance, 0) * (beyond <= 0)).sum(-1) / max(count, 1)
    radius = (distance < 1 + error).sum(-1) * error / max(count, 1) + x.profile.steps(8, 3) * value
    is_open = (np.abs(beyond) < error).any(-1) | (
        not ratio and 0 < abs(extent / bins - round(extent / bins)) < error
    )
    return x.like(value, radius).unspecified(np.asarray(is_open))
