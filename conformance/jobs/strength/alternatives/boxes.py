"""From a head's input to boxes, and their suppression."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from conformance.arrays import Array
from conformance.jobs.strength.alternatives.activations import logistic
from conformance.jobs.strength.alternatives.heads import probabilities, stretched
from conformance.jobs.strength.alternatives.images import fitted
from conformance.jobs.strength.alternatives.style import Style, single

Detections = tuple[Array, Array, Array]


def yolo_boxes(
    style: Style, x: Array, *, mask: Sequence[int], scale_x_y: float, new_coords: bool, **options: Any
) -> Detections:
    raw = _by_anchor(x, len(mask))
    y = raw if new_coords else logistic(style, raw)
    growth = raw[..., 2:4] * raw[..., 2:4] * 4 if new_coords else style.exp(raw[..., 2:4])
    size = _sized(style, growth, mask, (options["net_width"], options["net_height"]), options["anchors"])
    centre = _centred(style, stretched(style, y[..., :2], scale_x_y))
    return _detections(style, centre, size, y[..., 4], y[..., 4:5] * y[..., 5:], **options)


def Gaussian_yolo_boxes(
    style: Style, x: Array, *, mask: Sequence[int], scale_x_y: float, yolo_point: str, **options: Any
) -> Detections:
    raw = _by_anchor(x, len(mask))
    y = logistic(style, raw)
    size = _sized(
        style,
        style.exp(raw[..., [4, 6]]),
        mask,
        (options["net_width"], options["net_height"]),
        options["anchors"],
    )
    centre = _centred(style, stretched(style, y[..., [0, 2]], scale_x_y))
    if yolo_point != "center":
        centre = style.multiply_add(size, 0.5 if yolo_point == "left_top" else -0.5, centre)
    trust = y[..., 8] * (1 - style.mean(y[..., 1:8:2], (-1,), 4))
    return _detections(style, centre, size, y[..., 8], trust[..., None] * y[..., 9:], **options)


def region_boxes(
    style: Style, x: Array, *, anchors: Sequence[float], softmax: bool, dialect: str, **options: Any
) -> Detections:
    raw = _by_anchor(x, len(anchors) // 2)
    y, is_fork = logistic(style, raw), dialect == "alexeyab"
    size = _sized(style, style.exp(raw[..., 2:4]), range(len(anchors) // 2), x.shape[:1:-1], anchors)
    classes = probabilities(style, raw[..., 5:], -1) if softmax else (raw if is_fork else y)[..., 5:]
    objectness = np.ones_like(y[..., 4]) if is_fork else y[..., 4]
    return _detections(style, _centred(style, y[..., :2]), size, objectness, y[..., 4:5] * classes, **options)


def nms_sort(
    style: Style, boxes: Array, scores: Array, *, thresh: float, nms_kind: str, beta_nms: float
) -> Array:
    beta = {"greedynms": 0.6, "diounms": beta_nms}.get(nms_kind)
    return np.where(_losers(style, boxes, scores, thresh, beta), 0, scores)


def nms_obj(
    style: Style, boxes: Array, objectness: Array, scores: Array, *, thresh: float
) -> tuple[Array, Array]:
    losers = _losers(style, boxes, objectness[..., None], thresh, None)
    return np.where(losers[..., 0], 0, objectness), np.where(losers, 0, scores)


def _by_anchor(x: Array, anchors: int) -> Array:
    return np.moveaxis(x.reshape(len(x), anchors, -1, *x.shape[2:]), 2, -1)


def _sized(
    style: Style, growth: Array, mask: Sequence[int], unit: Sequence[int], anchors: Sequence[float]
) -> Array:
    priors, units = np.array(anchors, np.float32).reshape(-1, 1, 1, 2)[list(mask)], np.array(unit)
    return growth * style.divide(priors, units) if style.regrouped else style.divide(growth * priors, units)


def _centred(style: Style, offsets: Array) -> Array:
    cells, grid = (
        single(np.indices(offsets.shape[2:4])[::-1].transpose(1, 2, 0)),
        np.array(offsets.shape[3:1:-1]),
    )
    if style.regrouped:
        return style.multiply_add(offsets, style.divide(1, grid), style.divide(cells, grid))
    return style.divide(cells + offsets, grid)


def _detections(
    style: Style,
    centre: Array,
    size: Array,
    objectness: Array,
    scores: Array,
    *,
    thresh: float,
    letter_box: bool,
    relative: bool,
    **view: Any,
) -> Detections:
    net, image = ((view[f"{name}_height"], view[f"{name}_width"]) for name in ("net", "image"))
    frame, filled, pixels = (
        np.array(pair[::-1], np.float32)
        for pair in (net, fitted(*image, *net) if letter_box else net, (1, 1) if relative else image)
    )
    margin, gain = style.divide((frame - filled) / 2, frame), frame / filled * pixels
    centre = style.multiply_add(centre, gain, -margin * gain) if style.regrouped else (centre - margin) * gain
    boxes = np.concatenate([centre, size * gain], -1).reshape(len(centre), -1, 4)
    objectness, scores = objectness.reshape(boxes.shape[:2]), scores.reshape(*boxes.shape[:2], -1)
    found = objectness > thresh
    return boxes, np.where(found, objectness, 0), np.where(found[..., None] & (scores > thresh), scores, 0)


def _overlaps(style: Style, box: Array, others: Array, beta: float | None) -> Array:
    (centre, size), (other_centre, other_size) = np.split(box[None], 2, -1), np.split(others, 2, -1)
    low, high = centre - size / 2, centre + size / 2
    other_low, other_high = other_centre - other_size / 2, other_centre + other_size / 2
    shared = np.maximum(np.minimum(high, other_high) - np.maximum(low, other_low), 0).prod(-1)
    area = (high - low if style.regrouped else size).prod(-1)
    other_area = (other_high - other_low if style.regrouped else other_size).prod(-1)
    iou = np.nan_to_num(style.divide(shared, area - shared + other_area))
    if beta is None:
        return iou
    apart, span = centre - other_centre, np.maximum(high, other_high) - np.minimum(low, other_low)
    return iou - np.nan_to_num(style.divide(style.dot(apart, apart, -1), style.dot(span, span, -1))) ** beta


def _losers(style: Style, boxes: Array, ranks: Array, thresh: float, beta: float | None) -> Array:
    losers = np.zeros(ranks.shape, bool)
    for item, kind in np.ndindex(len(ranks), ranks.shape[2]):
        order = np.argsort(-ranks[item, :, kind], kind="stable")
        waiting = order[ranks[item, order, kind] != 0]
        while len(waiting) > 1:
            best, waiting = waiting[0], waiting[1:]
            loses = _overlaps(style, boxes[item, best], boxes[item, waiting], beta) > thresh
            losers[item, waiting[loses], kind] = True
            waiting = waiting[~loses]
    return losers
