"""Mistakes in non-maximum suppression."""

import numpy as np

from conformance.bounds import Bounded
from conformance.bounds.decisions import Decision, exceeds
from conformance.bounds.pieces import concatenate, difference, largest, where
from conformance.frameworks.darknet.arithmetic.overlaps import GREEDY_BETA, NmsKind, larger, overlaps
from conformance.frameworks.darknet.ops.suppression import survival
from conformance.judge.causes.catalogue import Result, Right, mistake

_BOTH = ("nms_sort", "nms_obj")
_TOP_K = 200


@mistake(*_BOTH)
def nms_corner_origin(right: Right, boxes: Bounded) -> Result:
    """Takes x and y for a box's top left corner, as OpenCV's NMSBoxes does.

    They are its centre.
    """
    return right(boxes=concatenate([difference(boxes[..., :2], -boxes[..., 2:] / 2), boxes[..., 2:]], -1))


@mistake(*_BOTH)
def nms_plus_one(right: Right, boxes: Bounded) -> Result:
    """Adds 1 to every width and height, as Faster R-CNN's code for whole pixels does.

    Take a side as right - left.
    """
    return right(boxes=concatenate([boxes[..., :2], (boxes[..., 2:] + 1).settled()], -1))


@mistake(*_BOTH)
def nms_at_threshold(
    boxes: Bounded,
    scores: Bounded,
    thresh: float,
    nms_kind: NmsKind = "default",
    beta_nms: float = GREEDY_BETA,
    objectness: Bounded | None = None,
) -> Result:
    """Also suppresses a box whose overlap equals the threshold.

    Compare with >, not >=.
    """
    if float(np.float32(thresh)) != thresh:
        return None
    below = exceeds(-overlaps(boxes, nms_kind, beta_nms), -thresh)
    reaches = Decision(~below.nominal, ~below.possibly, ~below.surely)
    return _kept(survival(reaches, _ranks(scores, objectness), None), scores, objectness)


@mistake(*_BOTH)
def nms_unclamped_overlap(
    boxes: Bounded,
    scores: Bounded,
    thresh: float,
    nms_kind: NmsKind = "default",
    objectness: Bounded | None = None,
) -> Result:
    """Multiplies the overlaps along x and y unchecked, so two negative ones make an area.

    Clamp each at 0.
    """
    if nms_kind != "default":
        return None
    low, high = (difference(boxes[..., :2], boxes[..., 2:] * half) for half in (0.5, -0.5))
    sides = difference(-larger(-high), larger(low))
    shared, areas = sides[..., 0] * sides[..., 1], boxes[..., 2] * boxes[..., 3]
    iou = shared / (areas[:, :, None] + areas[:, None, :] - shared)
    return _kept(survival(exceeds(iou, thresh), _ranks(scores, objectness), None), scores, objectness)


@mistake(*_BOTH)
def nms_unsorted(
    boxes: Bounded,
    scores: Bounded,
    thresh: float,
    nms_kind: NmsKind = "default",
    beta_nms: float = GREEDY_BETA,
    objectness: Bounded | None = None,
) -> Result:
    """Lets an earlier row suppress a later one, whatever their scores.

    Sort by falling score first.
    """
    places = (_ranks(scores, objectness).value != 0) * np.arange(scores.shape[1], 0, -1)[:, None]
    overlapping = exceeds(overlaps(boxes, nms_kind, beta_nms), thresh)
    return _kept(survival(overlapping, scores.like(places), None), scores, objectness)


@mistake(*_BOTH)
def nms_suppressed_suppress(
    boxes: Bounded,
    scores: Bounded,
    thresh: float,
    nms_kind: NmsKind = "default",
    beta_nms: float = GREEDY_BETA,
    objectness: Bounded | None = None,
) -> Result:
    """Lets a box that is itself suppressed suppress others, as Fast NMS does.

    Go by falling score, and skip the boxes that are already gone.
    """
    ranks = _ranks(scores, objectness).value
    overlapping = exceeds(overlaps(boxes, nms_kind, beta_nms), thresh)
    # Indexed by the item, the suppressor, the suppressed and the class.
    higher, lower = ranks[:, :, None], ranks[:, None]
    earlier = np.triu(np.ones((ranks.shape[1],) * 2, bool), 1)[..., None]
    tied = (higher == lower) & (earlier | earlier.transpose(1, 0, 2))
    threats = (
        overlapping.nominal[..., None] & ((higher > lower) | tied & earlier),
        overlapping.possibly[..., None] & ((higher > lower) | tied),
        overlapping.surely[..., None] & (higher > lower),
    )
    return _kept(Decision(*(~one.any(axis=1) | (ranks == 0) for one in threats)), scores, objectness)


@mistake(*_BOTH)
def nms_top_k(right: Right, scores: Bounded, objectness: Bounded | None = None) -> Result:
    """Drops all but the 200 best candidates before it suppresses, as SSD's code does.

    Consider every box with a score.
    """
    if scores.shape[1] <= _TOP_K:
        return None
    is_best = np.argsort(np.argsort(-_ranks(scores, objectness).value, 1, kind="stable"), 1) < _TOP_K
    fewer = {} if objectness is None else {"objectness": where(is_best[..., 0], objectness, 0.0)}
    return right(scores=where(is_best, scores, 0.0), **fewer)


@mistake("nms_sort")
def nms_across_classes(
    boxes: Bounded, scores: Bounded, thresh: float, nms_kind: NmsKind, beta_nms: float
) -> Result:
    """Suppresses across classes, by each box's best score.

    Suppress within each class by itself.
    """
    overlapping = exceeds(overlaps(boxes, nms_kind, beta_nms), thresh)
    return survival(overlapping, largest(scores, 2, keepdims=True), None).keep(scores)


@mistake("nms_sort")
def nms_kind_ignored(right: Right, nms_kind: NmsKind) -> Result:
    """Ignores `nms_kind`, or takes `greedynms` and `diounms` for the plain IoU.

    For both, subtract DIoU's penalty for the distance between the centres.
    """
    return right(nms_kind="default") if nms_kind in ("greedynms", "diounms") else None


@mistake("nms_sort")
def nms_beta_ignored(right: Right, nms_kind: NmsKind, beta_nms: float) -> Result:
    """Ignores `beta_nms`, and keeps the exponent 0.6.

    Under `diounms`, raise the penalty to `beta_nms`.
    """
    return right(beta_nms=GREEDY_BETA) if nms_kind == "diounms" and beta_nms != GREEDY_BETA else None


@mistake("nms_obj")
def nms_scores_kept(right: Right, scores: Bounded) -> Result:
    """Zeroes only the objectness of a suppressed box.

    Zero its scores too.
    """
    return right()[0], scores


def _ranks(scores: Bounded, objectness: Bounded | None) -> Bounded:
    return scores if objectness is None else objectness[..., None]


def _kept(stays: Decision, scores: Bounded, objectness: Bounded | None) -> Result:
    if objectness is None:
        return stays.keep(scores)
    return stays.keep(objectness[..., None]).map(lambda one: one[..., 0]), stays.keep(scores)
