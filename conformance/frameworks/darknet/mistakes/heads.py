"""Mistakes in the detection heads' activations. Those of an option show in the decoded boxes too."""

import numpy as np

from conformance.arrays import Mask
from conformance.bounds import Bounded, concatenate, where
from conformance.frameworks.darknet.ops.heads import GAUSSIAN_FIELDS, YOLO_FIELDS
from conformance.frameworks.darknet.ops.softmax import probabilities
from conformance.judge.causes.catalogue import Result, Right, mistake
from conformance.primitives.sigmoids import sigmoid
from conformance.spec import Call

_SCALED = ("yolo", "Gaussian_yolo", "yolo_boxes", "Gaussian_yolo_boxes")


@mistake(*_SCALED)
def yolo_scale_ignored(right: Right, scale_x_y: float) -> Result:
    """Ignores `scale_x_y`.

    Turn each offset t into t * scale_x_y - (scale_x_y - 1) / 2.
    """
    return right(scale_x_y=1.0) if scale_x_y != 1 else None


@mistake(*_SCALED)
def yolo_scale_fixed(right: Right, scale_x_y: float) -> Result:
    """Turns each offset t into 2t - 0.5, as YOLOv5 does, whatever `scale_x_y` says.

    Use t * scale_x_y - (scale_x_y - 1) / 2.
    """
    return right(scale_x_y=2.0) if scale_x_y != 2 else None


@mistake("yolo", "Gaussian_yolo")
def yolo_scale_uncentred(right: Right, call: Call, x: Bounded, classes: int, scale_x_y: float) -> Result:
    """Multiplies the offsets by `scale_x_y`, and does not centre them again.

    Subtract (scale_x_y - 1) / 2.
    """
    if scale_x_y == 1:
        return None
    fields, offsets = (YOLO_FIELDS, (0, 1)) if call.name == "yolo" else (GAUSSIAN_FIELDS, (0, 2))
    y = right(scale_x_y=1.0)
    return where(_is_field(x, fields + classes, offsets), y * scale_x_y, y)


@mistake("yolo", "yolo_boxes")
def yolo_new_coords(right: Right, new_coords: bool) -> Result:
    """Ignores `new_coords`, and applies the old logistic function and exponential.

    Squash nothing, since the convolution has, and take a size as 4 * t^2 * anchor.
    """
    return right(new_coords=False) if new_coords else None


@mistake("yolo")
def yolo_sizes_squashed(right: Right, x: Bounded, classes: int, new_coords: bool) -> Result:
    """Applies the logistic function to a box's width and height too.

    Leave fields 2 and 3 as they are: decoding takes their exponential.
    """
    return None if new_coords else where(_is_field(x, YOLO_FIELDS + classes, (2, 3)), sigmoid(x), right())


@mistake("yolo")
def yolo_class_softmax(right: Right, x: Bounded, classes: int, new_coords: bool) -> Result:
    """Takes a softmax over the classes, as [region] does.

    Apply the logistic function to each class by itself.
    """
    if new_coords or not classes:
        return None
    shape = (x.shape[0], -1, YOLO_FIELDS + classes, *x.shape[2:])
    shares = probabilities(x.reshape(*shape)[:, :, YOLO_FIELDS:], 2)
    return concatenate([right().reshape(*shape)[:, :, :YOLO_FIELDS], shares], 2).reshape(*x.shape)


@mistake("yolo", "yolo_boxes")
def yolo_anchors_innermost(right: Right, call: Call, x: Bounded, classes: int) -> Result:
    """Reads the channels as [fields, anchors].

    Read them as [anchors, fields]: each anchor has a run of 5 + classes channels.
    """
    order = np.arange(x.shape[1]).reshape(YOLO_FIELDS + classes, -1).T
    if len(order) == 1:
        return None
    y = right(x=x[:, order.ravel()])
    return y[:, np.argsort(order.ravel())] if call.name == "yolo" else y


@mistake("Gaussian_yolo", "Gaussian_yolo_boxes")
def gaussian_uncertainties_last(right: Right, call: Call, x: Bounded, classes: int) -> Result:
    """Expects x, y, w and h first, and their four uncertainties after them.

    Each of the four is followed by its own uncertainty.
    """
    order = np.arange(x.shape[1]).reshape(-1, GAUSSIAN_FIELDS + classes)
    order[:, :8] = order[:, [0, 4, 1, 5, 2, 6, 3, 7]]
    y = right(x=x[:, order.ravel()])
    return y[:, np.argsort(order.ravel())] if call.name == "Gaussian_yolo" else y


@mistake("region", "region_boxes", "detection")
def head_softmax_ignored(right: Right, softmax: bool) -> Result:
    """Ignores a head's `softmax`.

    Where it is set, take a softmax over each box's classes.
    """
    return right(softmax=False) if softmax else None


@mistake("region", "region_boxes", "detection")
def head_softmax_always(right: Right, softmax: bool) -> Result:
    """Takes a softmax over a head's classes, also where `softmax` is not set.

    Read the key: its default is 0.
    """
    return None if softmax else right(softmax=True)


@mistake("region")
def region_background_ignored(right: Right, background: bool) -> Result:
    """Ignores `background`, and squashes the objectness by itself.

    Leave the objectness raw, or under `softmax` count it as one more class.
    """
    return right(background=False) if background else None


@mistake("region")
def region_coords_fixed(right: Right, classes: int, coords: int, tree: tuple[int, ...]) -> Result:
    """Takes field 4 for the objectness, whatever `coords` says.

    The objectness follows the `coords` fields of the box, and the classes follow it.
    """
    others = classes + coords - 4
    return right(coords=4, classes=others) if coords != 4 and others >= max(sum(tree), 1) else None


@mistake("detection")
def detection_classes_outermost(x: Bounded, classes: int, side: int, softmax: bool) -> Result:
    """Reads the class scores as one plane for each class.

    Read them cell by cell: each cell has a run of `classes` scores.
    """
    if not softmax or 1 in (classes, side):
        return None
    flat, count = x.reshape(x.shape[0], -1), classes * side * side
    shares = probabilities(flat[:, :count].reshape(x.shape[0], classes, side * side), 1)
    return concatenate([shares.reshape(x.shape[0], count), flat[:, count:]], 1)


@mistake("iseg")
def iseg_ids_squashed(x: Bounded) -> Result:
    """Applies the logistic function to the embedding's channels too.

    Squash only the first `classes` channels.
    """
    return sigmoid(x)


def _is_field(x: Bounded, fields: int, chosen: tuple[int, ...]) -> Mask:
    return np.isin(np.arange(x.shape[1]) % fields, chosen)[:, None, None]
