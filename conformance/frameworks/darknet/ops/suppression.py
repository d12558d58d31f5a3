"""Non-maximum suppression. Rows stay where they are, and what is suppressed becomes zero.

A near-threshold overlap or a tie may go either way, and so may all that hangs on it. So an
implementation is judged on its own survivors: none may be overlapped by a survivor that ranks as high,
and each box that it dropped must be. Exactly the results of the greedy sweep, under some order of the
ties and some rounding of the overlaps, satisfy that.
"""

from typing import Annotated

import numpy as np
from msgspec import Meta

from conformance.arrays import Array, Mask, Outputs
from conformance.bounds import Bounded, Expected, OneOf, Profile
from conformance.bounds.decisions import Decision, exceeds
from conformance.frameworks.darknet.arithmetic.overlaps import GREEDY_BETA, NmsKind, overlaps
from conformance.frameworks.darknet.inputs.box_inputs import Threshold
from conformance.frameworks.darknet.inputs.nms_inputs import draw_obj, draw_sort
from conformance.frameworks.darknet.ops import darknet_op
from conformance.spec import Call

_DETECTOR_THRESH = 0.45


def _sort_given(call: Call, profile: Profile, own: Outputs) -> dict[str, Expected]:
    boxes, scores = (Bounded.of(x, profile) for x in call.inputs)
    overlap = overlaps(boxes, call.keywords["nms_kind"], call.keywords["beta_nms"])
    stays = survival(exceeds(overlap, call.keywords["thresh"]), scores, own.get("scores"))
    return {"scores": Expected.of(stays.keep(scores), call.inputs[0].dtype)}


def _obj_given(call: Call, profile: Profile, own: Outputs) -> dict[str, Expected]:
    results = _by_objectness(**call.arguments(profile), own=own.get("objectness"))
    return {name: Expected.of(one, call.inputs[0].dtype) for name, one in call.named(results).items()}


@darknet_op(draw=draw_sort, outputs=("scores",), expect_given=_sort_given)
def nms_sort(
    boxes: Bounded,
    scores: Bounded,
    *,
    thresh: Threshold = _DETECTOR_THRESH,
    nms_kind: NmsKind = "default",
    beta_nms: Annotated[float, Meta(gt=0, le=16)] = GREEDY_BETA,
) -> OneOf:
    """Within each class, by falling score. Boxes are [N, rows, 4] and scores [N, rows, classes]."""
    return survival(exceeds(overlaps(boxes, nms_kind, beta_nms), thresh), scores, None).keep(scores)


@darknet_op(draw=draw_obj, outputs=("objectness", "scores"), expect_given=_obj_given)
def nms_obj(
    boxes: Bounded, objectness: Bounded, scores: Bounded, *, thresh: Threshold = _DETECTOR_THRESH
) -> tuple[OneOf, OneOf]:
    """Across classes, by falling objectness [N, rows]. A suppressed box loses all its scores too."""
    return _by_objectness(boxes, objectness, scores, thresh, None)


def _by_objectness(
    boxes: Bounded, objectness: Bounded, scores: Bounded, thresh: float, own: Array | None
) -> tuple[OneOf, OneOf]:
    ranks = objectness[..., None]
    stays = survival(exceeds(overlaps(boxes), thresh), ranks, None if own is None else own[..., None])
    return stays.keep(ranks).map(lambda one: one[..., 0]), stays.keep(scores)


def survival(overlapping: Decision, ranks: Bounded, own: Array | None) -> Decision:
    """Which of `ranks` [N, rows, classes] stay as they are; given the `own` result, if it has that shape."""
    survivors = own != 0 if own is not None and own.shape == ranks.shape else None
    stays = np.ones((3, *ranks.shape), bool)
    for item, category in np.ndindex(ranks.shape[0], ranks.shape[2]):
        rows = np.flatnonzero(ranks.value[item, :, category])
        rank = ranks[item, rows, category]
        # Indexed by the suppressor, then the suppressed.
        may_precede = (rank.value + rank.radius)[:, None] >= rank.value - rank.radius
        np.fill_diagonal(may_precede, False)
        nominal, must, may = (
            pairs[item][np.ix_(rows, rows)] & may_precede for pairs in vars(overlapping).values()
        )
        if survivors is None:
            surely, possibly = _in_any_run(must, may)
            kept = _greedy(nominal, np.argsort(-rank.value, kind="stable"))
        else:
            kept = survivors[item, rows, category]
            surely, possibly = _spared(may, kept), _spared(must, kept)
            kept = surely | (kept & possibly)
        stays[:, item, rows, category] = kept, surely, possibly
    return Decision(*stays)


def _spared(suppresses: Mask, suppressors: Mask) -> Mask:
    return np.asarray(~suppresses[suppressors].any(axis=0))


def _greedy(suppresses: Mask, order: Array) -> Mask:
    kept = np.ones(len(order), bool)
    for row in order:
        if kept[row]:
            kept &= ~suppresses[row]
    return kept


def _in_any_run(must: Mask, may: Mask) -> tuple[Mask, Mask]:
    """The boxes that every correct run keeps, and those that some may: doubt spreads down a chain."""
    possibly = np.ones(len(must), bool)
    while True:
        surely = _spared(may, possibly)
        fewer = _spared(must, surely)
        if np.array_equal(fewer, possibly):
            return surely, possibly
        possibly = fewer
