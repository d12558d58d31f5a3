"""Non-maximum suppression. Rows stay where they are, and what is suppressed becomes zero.

A near-threshold overlap or a tie may go either way, and so may all that hangs on it. So an
implementation is judged on its own survivors: none may be overlapped by a survivor that ranks as high,
and each box that it dropped must be. Exactly the results of the greedy sweep, under some order of the
ties and some rounding of the overlaps, satisfy that.
"""

from collections.abc import Iterable, Iterator
from typing import Annotated

import numpy as np
from msgspec import Meta

from conformance.arrays import Array, Mask, Outputs
from conformance.bounds import Bounded, Expected, OneOf, Profile
from conformance.bounds.decisions import Decision
from conformance.frameworks.darknet.arithmetic.neighbours import Pairs, overlapping_pairs
from conformance.frameworks.darknet.arithmetic.overlaps import GREEDY_BETA, NmsKind
from conformance.frameworks.darknet.designs.detectors import NMS_OBJ, NMS_SORT
from conformance.frameworks.darknet.inputs.box_inputs import Threshold
from conformance.frameworks.darknet.inputs.nms_inputs import draw_obj, draw_sort
from conformance.frameworks.darknet.ops import darknet_op
from conformance.spec import Call

_DETECTOR_THRESH = 0.45
_Links = tuple[Array, Array]


def _sort_given(call: Call, profile: Profile, own: Outputs) -> dict[str, Expected]:
    boxes, scores = (Bounded.of(x, profile) for x in call.inputs)
    options = (call.keywords[name] for name in ("thresh", "nms_kind", "beta_nms"))
    stays = _survival(_pairs(boxes, scores, *options), scores, own.get("scores"))
    return {"scores": Expected.of(stays.keep(scores), call.inputs[0].dtype)}


def _obj_given(call: Call, profile: Profile, own: Outputs) -> dict[str, Expected]:
    results = _by_objectness(**call.arguments(profile), own=own.get("objectness"))
    return {name: Expected.of(one, call.inputs[0].dtype) for name, one in call.named(results).items()}


@darknet_op(draw=draw_sort, outputs=("scores",), expect_given=_sort_given, design=NMS_SORT)
def nms_sort(
    boxes: Bounded,
    scores: Bounded,
    *,
    thresh: Threshold = _DETECTOR_THRESH,
    nms_kind: NmsKind = "default",
    beta_nms: Annotated[float, Meta(gt=0, le=16)] = GREEDY_BETA,
) -> OneOf:
    """Within each class, by falling score. Boxes are [N, rows, 4] and scores [N, rows, classes]."""
    return _survival(_pairs(boxes, scores, thresh, nms_kind, beta_nms), scores, None).keep(scores)


@darknet_op(draw=draw_obj, outputs=("objectness", "scores"), expect_given=_obj_given, design=NMS_OBJ)
def nms_obj(
    boxes: Bounded, objectness: Bounded, scores: Bounded, *, thresh: Threshold = _DETECTOR_THRESH
) -> tuple[OneOf, OneOf]:
    """Across classes, by falling objectness [N, rows]. A suppressed box loses all its scores too."""
    return _by_objectness(boxes, objectness, scores, thresh, None)


def _by_objectness(
    boxes: Bounded, objectness: Bounded, scores: Bounded, thresh: float, own: Array | None
) -> tuple[OneOf, OneOf]:
    ranks = objectness[..., None]
    stays = _survival(_pairs(boxes, ranks, thresh), ranks, None if own is None else own[..., None])
    return stays.keep(ranks).map(lambda one: one[..., 0]), stays.keep(scores)


def _pairs(
    boxes: Bounded, ranks: Bounded, thresh: float, kind: NmsKind = "default", beta: float = GREEDY_BETA
) -> Iterator[Pairs]:
    for item, scores in enumerate(ranks.value):
        yield overlapping_pairs(boxes[item], np.flatnonzero(scores.any(axis=1)), thresh, kind, beta)


def survival(overlapping: Decision, ranks: Bounded, own: Array | None) -> Decision:
    """From a table of all pairs, [N, rows, rows]."""
    places = (np.nonzero(np.triu(one, 1)) for one in overlapping.possibly)
    pairs = (
        Pairs(at[0], at[1], Decision(*(table[item][at] for table in vars(overlapping).values())))
        for item, at in enumerate(places)
    )
    return _survival(pairs, ranks, own)


def _survival(by_item: Iterable[Pairs], ranks: Bounded, own: Array | None) -> Decision:
    """Which of `ranks` [N, rows, classes] stay as they are; given the `own` result, if it has that shape."""
    survivors = own != 0 if own is not None and own.shape == ranks.shape else None
    stays = np.ones((3, *ranks.shape), bool)
    for item, pairs in enumerate(by_item):
        value, radius = ranks.value[item].ravel(), ranks.radius[item].ravel()
        # A link leads from a score that may suppress to one of the same class that may be suppressed.
        pair, one, other = _links(pairs, ranks.value[item] != 0)
        may_precede = value[one] + radius[one] >= value[other] - radius[other]
        pair, one, other = pair[may_precede], one[may_precede], other[may_precede]
        nominal, must, may = (
            (one[links[pair]], other[links[pair]]) for links in vars(pairs.overlapping).values()
        )
        if survivors is None:
            surely, possibly = _in_any_run(must, may, value.size)
            place = np.argsort(np.argsort(-value, kind="stable"))
            precedes = place[nominal[0]] < place[nominal[1]]
            in_order = nominal[0][precedes], nominal[1][precedes]
            kept, _ = _in_any_run(in_order, in_order, value.size)
        else:
            kept = survivors[item].ravel()
            surely, possibly = _spared(may, kept), _spared(must, kept)
            kept = surely | (kept & possibly)
        stays[:, item] = np.reshape([kept, surely, possibly], (3, *ranks.shape[1:]))
    return Decision(*stays)


def _links(pairs: Pairs, is_scored: Mask) -> tuple[Array, Array, Array]:
    """Both ways, for each class in which both boxes have a score: the pair, and the two flat places."""
    classes = is_scored.shape[1]
    pair, category = np.nonzero(is_scored[pairs.first] & is_scored[pairs.second])
    first, second = pairs.first[pair] * classes + category, pairs.second[pair] * classes + category
    return np.tile(pair, 2), np.append(first, second), np.append(second, first)


def _spared(links: _Links, suppressors: Mask) -> Mask:
    spared = np.ones(len(suppressors), bool)
    spared[links[1][suppressors[links[0]]]] = False
    return spared


def _in_any_run(must: _Links, may: _Links, count: int) -> tuple[Mask, Mask]:
    """The boxes that every correct run keeps, and those that some may: doubt spreads down a chain."""
    possibly = np.ones(count, bool)
    while True:
        surely = _spared(may, possibly)
        fewer = _spared(must, surely)
        if np.array_equal(fewer, possibly):
            return surely, possibly
        possibly = fewer
