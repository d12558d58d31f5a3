"""The detection heads at inference. They squash some fields of each box, and decode none."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded, concatenate, where
from conformance.dialects import DEFAULT_DIALECT, DialectName
from conformance.errors import InputError
from conformance.frameworks.darknet.designs.detectors import DETECTION, GAUSSIAN_YOLO, ISEG, REGION, YOLO
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.frameworks.darknet.ops import darknet_op
from conformance.frameworks.darknet.ops.softmax import Tree, check_tree, probabilities, tree_probabilities
from conformance.primitives.sigmoids import sigmoid
from conformance.spec import Count, Draw, Nchw, Size
from conformance.spec.logits import Logits, draw_logits

YOLO_FIELDS = 5  # x, y, w, h, objectness; the classes follow
GAUSSIAN_FIELDS = 9  # each of x, y, w and h is followed by its uncertainty
_FIELD_AXIS = 2


def _draw_boxes(draw: Draw, shape: Nchw, values: Logits, fields: int) -> dict[str, Array]:
    if shape[1] % fields:
        raise InputError(f"{shape[1]} channels are no whole number of boxes of {fields} fields")
    return {"x": draw_logits(draw, values, shape)}


def _draw_anchors(box_fields: int) -> Callable[..., Mapping[str, Array]]:
    def draw_anchors(draw: Draw, *, shape: Nchw, values: Logits = "normal", classes: int) -> dict[str, Array]:
        return _draw_boxes(draw, shape, values, box_fields + classes)

    return draw_anchors


def _boxes(x: Bounded, fields: int) -> Bounded:
    """As [N, anchors, fields, cells]."""
    return x.reshape(x.shape[0], x.shape[1] // fields, fields, -1)


def _squashed(boxes: Bounded, raw_fields: Sequence[int]) -> Bounded:
    is_raw = np.isin(np.arange(boxes.shape[_FIELD_AXIS]), raw_fields)
    return where(is_raw[:, None], boxes, sigmoid(boxes))


def _changed(boxes: Bounded, start: int, stop: int, change: Callable[[Bounded], Bounded]) -> Bounded:
    parts = [boxes[:, :, :start], change(boxes[:, :, start:stop]), boxes[:, :, stop:]]
    return concatenate(parts, _FIELD_AXIS)


def _stretched(boxes: Bounded, start: int, stop: int, scale: float) -> Bounded:
    """Scale these fields about the middle of their cell."""
    if scale == 1:
        return boxes
    return _changed(boxes, start, stop, lambda offset: ((offset - 0.5) * scale + 0.5).settled())


@darknet_op(draw=_draw_anchors(YOLO_FIELDS), design=YOLO)
def yolo(x: Bounded, *, classes: Count = 20, scale_x_y: float = 1.0, new_coords: bool = False) -> Bounded:
    boxes = _boxes(x, YOLO_FIELDS + classes)
    if not new_coords:
        boxes = _squashed(boxes, raw_fields=(2, 3))
    return _stretched(boxes, 0, 2, scale_x_y).reshape(*x.shape)


@darknet_op(draw=_draw_anchors(GAUSSIAN_FIELDS), design=GAUSSIAN_YOLO)
def Gaussian_yolo(x: Bounded, *, classes: Count = 20, scale_x_y: float = 1.0) -> Bounded:
    boxes = _squashed(_boxes(x, GAUSSIAN_FIELDS + classes), raw_fields=(4, 6))
    return _stretched(_stretched(boxes, 0, 1, scale_x_y), 2, 3, scale_x_y).reshape(*x.shape)


def _draw_region(
    draw: Draw, *, shape: Nchw, values: Logits = "normal", classes: int, coords: int, tree: Tree
) -> dict[str, Array]:
    check_tree(tree, classes)
    return _draw_boxes(draw, shape, values, coords + 1 + classes)


@darknet_op(draw=_draw_region, unspecified="where the fork's softmax runs into the next box", design=REGION)
def region(
    x: Bounded,
    *,
    classes: Count = 20,
    coords: Count = 4,
    softmax: bool = False,
    background: bool = False,
    tree: Tree = (),
    dialect: DialectName = DEFAULT_DIALECT,
) -> Bounded:
    """In the fork the output keeps its shape but is ordered by row, column, anchor and field."""
    raw = _boxes(x, coords + 1 + classes)
    if DIALECTS[dialect].region_by_cell:
        return _region_by_cell(raw, classes, softmax, tree).reshape(*x.shape)
    boxes = _changed(raw, 0, 2, sigmoid)
    if not background:
        boxes = _changed(boxes, coords, coords + 1, sigmoid)
    first, end = coords + 1, raw.shape[_FIELD_AXIS]
    if softmax and background and not tree:
        first = coords
    if softmax or tree:
        boxes = _changed(boxes, first, end, lambda _: _class_shares(raw[:, :, first:], tree))
    else:
        boxes = _changed(boxes, first, end, sigmoid)
    return boxes.reshape(*x.shape)


def _region_by_cell(boxes: Bounded, classes: int, softmax: bool, tree: Tree) -> Bounded:
    """Whatever `coords` says, the fork takes field 4 for the objectness and the next for the classes."""
    end = YOLO_FIELDS + (sum(tree) or classes * softmax)
    boxes = _changed(boxes, YOLO_FIELDS - 1, YOLO_FIELDS, sigmoid)
    if end > boxes.shape[_FIELD_AXIS]:
        boxes = boxes.unspecified(np.ones(boxes.shape, bool))  # it runs into the next box, and off the end
    else:
        boxes = _changed(boxes, YOLO_FIELDS, end, lambda scores: _class_shares(scores, tree))
    return boxes.transpose(0, 3, 1, 2)


def _class_shares(scores: Bounded, tree: Tree) -> Bounded:
    if tree:
        return tree_probabilities(scores, _FIELD_AXIS, tree, rest=scores)
    return probabilities(scores, _FIELD_AXIS)


def _draw_detection(
    draw: Draw, *, shape: Nchw, values: Logits = "normal", classes: int, side: int
) -> dict[str, Array]:
    per_cell, left_over = divmod(math.prod(shape[1:]), side * side)
    if left_over or per_cell < classes:
        raise InputError(f"the input is not {side}x{side} cells of at least {classes} values")
    return {"x": draw_logits(draw, values, shape)}


@darknet_op(draw=_draw_detection, design=DETECTION)
def detection(x: Bounded, *, classes: Count = 1, side: Size = 7, softmax: bool = False) -> Bounded:
    """The output is flat, [N, inputs], and starts with the classes of each cell in turn."""
    flat = x.reshape(x.shape[0], -1)
    if not softmax:
        return flat
    batch, scores = x.shape[0], side * side * classes
    shares = probabilities(flat[:, :scores].reshape(batch, side * side, classes), 2)
    return concatenate([shares.reshape(batch, scores), flat[:, scores:]], 1)


def _draw_iseg(
    draw: Draw, *, shape: Nchw, values: Logits = "normal", classes: int, ids: int
) -> dict[str, Array]:
    if shape[1] != classes + ids:
        raise InputError(f"needs classes + ids = {classes + ids} channels, not {shape[1]}")
    return {"x": draw_logits(draw, values, shape)}


@darknet_op(draw=_draw_iseg, design=ISEG)
def iseg(x: Bounded, *, classes: Count = 20, ids: Count = 32) -> Bounded:
    return concatenate([sigmoid(x[:, :classes]), x[:, classes : classes + ids]], 1)
