"""Mistakes in decoding a head's output into boxes and scores."""

import numpy as np
from numpy.typing import ArrayLike

from conformance.arrays import Floats
from conformance.bounds import Bounded, OneOf, concatenate, exp, where
from conformance.bounds.decisions import exceeds
from conformance.frameworks.darknet.inputs.box_inputs import Anchors, Choice
from conformance.frameworks.darknet.ops.heads import GAUSSIAN_FIELDS, YOLO_FIELDS, yolo
from conformance.frameworks.darknet.ops.images import Letterbox
from conformance.frameworks.darknet.ops.softmax import probabilities
from conformance.judge.causes.catalogue import Result, Right, mistake
from conformance.primitives.sigmoids import sigmoid
from conformance.spec import Call

_YOLOS = ("yolo_boxes", "Gaussian_yolo_boxes")
_ALL = (*_YOLOS, "region_boxes")


@mistake(*_YOLOS)
def yolo_axes(right: Right, anchors: Anchors, net_height: int, net_width: int) -> Result:
    """Divides both sides of a box by the network's width.

    Divide its height by the network's height.
    """
    return right(anchors=_scaled(anchors, [1, net_height / net_width])) if net_height != net_width else None


@mistake("region_boxes")
def region_axes(right: Right, x: Bounded, anchors: Anchors) -> Result:
    """Divides both sides of a box by the grid's width, so the height is wrong on a grid that is not square.

    Divide its height by the grid's height.
    """
    rows, columns = x.shape[2:]
    return right(anchors=_scaled(anchors, [1, rows / columns])) if rows != columns else None


@mistake(*_YOLOS)
def yolo_mask_ignored(right: Right, mask: Choice) -> Result:
    """Ignores `mask`, and takes the first anchors.

    Give box n the anchor mask[n].
    """
    first = tuple(range(len(mask)))
    return right(mask=first) if tuple(mask) != first else None


@mistake(*_ALL)
def boxes_anchors_swapped(right: Right, anchors: Anchors) -> Result:
    """Reads each anchor as a height and a width.

    The width comes first.
    """
    return right(anchors=tuple(np.reshape(anchors, (-1, 2))[:, ::-1].ravel()))


@mistake(*_YOLOS)
def yolo_anchors_in_cells(right: Right, call: Call, anchors: Anchors) -> Result:
    """Takes [yolo]'s anchors for cells of the grid, as [region]'s are.

    They are pixels of the network's input.
    """
    return right(anchors=_scaled(anchors, _net(call) / _grid(call)))


@mistake("region_boxes")
def region_anchors_in_pixels(right: Right, call: Call, anchors: Anchors) -> Result:
    """Takes [region]'s anchors for pixels, as [yolo]'s are.

    They are cells of the grid.
    """
    return right(anchors=_scaled(anchors, _grid(call) / _net(call)))


@mistake(*_ALL)
def boxes_cells_swapped(right: Right, call: Call, x: Bounded) -> Result:
    """Adds the cell's row to x and its column to y.

    Add the column to x; NumPy's meshgrid and torch's differ in their default order.
    """
    row, column = np.indices(x.shape[2:]).reshape(2, -1)
    return _displaced(right, call, np.stack([row - column, column - row], -1) / _grid(call))


@mistake(*_ALL)
def boxes_letterbox_ignored(right: Right, letter_box: bool) -> Result:
    """Scales the boxes to the image as if it had been stretched, not letterboxed.

    Subtract the margin, and divide by the share of the input that the image fills.
    """
    return right(letter_box=False) if letter_box else None


@mistake(*_ALL)
def boxes_margin_floored(right: Right, call: Call) -> Result:
    """Subtracts the letterbox's margin in whole pixels.

    Subtract exactly half of what the image leaves free, as darknet does, also where that is odd.
    """
    odd = (_net(call) - _filled(call)) % 2
    return _displaced(right, call, odd[None] / 2 / _net(call)) if odd.any() else None


@mistake(*_ALL)
def boxes_relative_ignored(right: Right, relative: bool) -> Result:
    """Returns shares of the image where pixels are asked for.

    Unless `relative` is set, multiply by the image's width and height.
    """
    return None if relative else right(relative=True)


@mistake("yolo_boxes")
def boxes_scores_unweighted(
    right: Right, x: Bounded, classes: int, scale_x_y: float, new_coords: bool, thresh: float
) -> Result:
    """Takes a class's probability for its score.

    Multiply it by the objectness before the threshold.
    """
    fields = _by_row(yolo(x, classes=classes, scale_x_y=scale_x_y, new_coords=new_coords), classes)
    scores = fields[..., YOLO_FIELDS:]
    return *right()[:2], (exceeds(fields[..., 4:5], thresh) & exceeds(scores, thresh)).keep(scores)


@mistake("yolo_boxes")
def boxes_score_misbracketed(
    right: Right, x: Bounded, classes: int, new_coords: bool, thresh: float
) -> Result:
    """Takes 1 / (1 + exp(-objectness) * (1 + exp(-class))) for the score, with a bracket misplaced.

    Multiply the two logistic functions: 1 / ((1 + exp(-objectness)) * (1 + exp(-class))).
    """
    if new_coords:
        return None
    fields = _by_row(x, classes)
    scores = 1 / (1 + exp(-fields[..., 4:5]) * (1 + exp(-fields[..., YOLO_FIELDS:])))
    return *right()[:2], exceeds(scores, thresh).keep(scores)


@mistake("yolo_boxes")
def boxes_classes_raw(right: Right, x: Bounded, classes: int, new_coords: bool, thresh: float) -> Result:
    """Leaves the logistic function off the classes.

    Apply it to each class, as to the objectness.
    """
    fields = _by_row(x, classes)
    return None if new_coords else _scored(right, sigmoid(fields[..., 4:5]), fields[..., 5:], thresh)


@mistake("yolo_boxes")
def boxes_objectness_raw(right: Right, x: Bounded, classes: int, new_coords: bool, thresh: float) -> Result:
    """Leaves the logistic function off the objectness.

    Apply it to the objectness, as to each class.
    """
    fields = _by_row(x, classes)
    return None if new_coords else _scored(right, fields[..., 4:5], sigmoid(fields[..., 5:]), thresh)


@mistake("yolo_boxes")
def boxes_class_softmax(right: Right, x: Bounded, classes: int, new_coords: bool, thresh: float) -> Result:
    """Scores a box with a softmax over the classes, as [region] does.

    Apply the logistic function to each class by itself.
    """
    fields = _by_row(x, classes)
    shares = probabilities(fields[..., 5:], 2)
    return None if new_coords else _scored(right, sigmoid(fields[..., 4:5]), shares, thresh)


@mistake("yolo_boxes")
def yolo_always_scaled(right: Right, x: Bounded) -> Result:
    """Always decodes as Scaled-YOLOv4: with s the logistic, an offset is 2s - 0.5 and a size 4s^2 * anchor.

    Follow `scale_x_y`, and without `new_coords` take a size as exp(t) * anchor.
    """
    return right(x=sigmoid(x), new_coords=True, scale_x_y=2.0)


@mistake(*_YOLOS)
def boxes_scores_unthresholded(right: Right, thresh: float) -> Result:
    """Applies the threshold to the objectness alone.

    Also zero each score that does not exceed it.
    """
    if not thresh:
        return None
    boxes, objectness, _ = right()
    scores: OneOf = right(thresh=-np.inf)[2]
    kept = objectness.map(lambda one: scores.map(lambda all_: where(one.value[..., None] != 0, all_, 0.0)))
    return boxes, objectness, kept


@mistake("Gaussian_yolo_boxes")
def gaussian_uncertainty_ignored(right: Right, x: Bounded, classes: int) -> Result:
    """Does not lower the scores by the box's uncertainty.

    Multiply them by 1 less the mean of the four uncertainties.
    """
    is_kept = ~np.isin(np.arange(x.shape[1]) % (GAUSSIAN_FIELDS + classes), (1, 3, 5, 7))
    return right(x=where(is_kept[:, None, None], x, -np.inf))


@mistake("Gaussian_yolo_boxes")
def gaussian_point_ignored(right: Right, yolo_point: str) -> Result:
    """Ignores `yolo_point`, and takes the predicted point for the centre.

    Move it by half the box's size where it is a corner.
    """
    return right(yolo_point="center") if yolo_point != "center" else None


def _by_row(x: Bounded, classes: int) -> Bounded:
    """A [yolo] head's input or output as [N, rows, fields]."""
    fields = x.reshape(x.shape[0], -1, YOLO_FIELDS + classes, x.shape[2] * x.shape[3]).transpose(0, 1, 3, 2)
    return fields.reshape(x.shape[0], -1, YOLO_FIELDS + classes)


def _scored(right: Right, objectness: Bounded, classes: Bounded, thresh: float) -> Result:
    scores, is_kept = objectness * classes, exceeds(objectness, thresh)
    kept = exceeds(objectness[..., 0], thresh).keep(objectness[..., 0])
    return right()[0], kept, (is_kept & exceeds(scores, thresh)).keep(scores)


def _scaled(anchors: Anchors, factors: ArrayLike) -> Anchors:
    return tuple((np.reshape(anchors, (-1, 2)) * np.asarray(factors)).ravel())


def _displaced(right: Right, call: Call, shift: Floats) -> Result:
    """Move the centres of each anchor's boxes by `shift` [cells, 2], in shares of the network's input."""
    boxes, *rest = right()
    options = call.keywords
    unit = 1 if options["relative"] else np.array([options["image_width"], options["image_height"]])
    shift = np.tile(shift * _net(call) / _filled(call) * unit, (boxes.shape[1] // len(shift), 1))
    return concatenate([boxes[..., :2] + shift, boxes[..., 2:]], -1), *rest


def _grid(call: Call) -> Floats:
    return np.array(call.inputs[0].shape[:1:-1], float)


def _net(call: Call) -> Floats:
    return np.array([call.keywords["net_width"], call.keywords["net_height"]], float)


def _filled(call: Call) -> Floats:
    options = call.keywords
    image, net = ((options[f"{name}_height"], options[f"{name}_width"]) for name in ("image", "net"))
    box = Letterbox.fit(image, net)
    return np.array([box.width, box.height], float) if options["letter_box"] else _net(call)
