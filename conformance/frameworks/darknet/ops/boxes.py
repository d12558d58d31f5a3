"""From the input of a detection head to boxes: the head's own activations, then darknet's decoding.

Each op returns boxes [N, rows, 4], objectness [N, rows] and scores [N, rows, classes], with a row for
every anchor, grid row and grid column, in that order. A box is its centre's x and y, its width and height.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from conformance.arrays import Array, Mask
from conformance.bounds import Bounded, OneOf, concatenate, exp
from conformance.bounds.decisions import exceeds, is_zero, product
from conformance.dialects import DEFAULT_DIALECT, DialectName
from conformance.frameworks.darknet.designs.detectors import GAUSSIAN_YOLO_BOXES, REGION_BOXES, YOLO_BOXES
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.frameworks.darknet.inputs.box_inputs import (
    Anchors,
    Choice,
    Threshold,
    draw_gaussian,
    draw_region,
    draw_yolo,
)
from conformance.frameworks.darknet.ops import darknet_op, heads
from conformance.frameworks.darknet.ops.images import Letterbox
from conformance.frameworks.darknet.ops.softmax import probabilities
from conformance.primitives.sigmoids import sigmoid
from conformance.spec import Size, derived

Detections = tuple[Bounded, Bounded | OneOf, OneOf]
YoloPoint = Literal["center", "left_top", "right_bottom"]

_OUTPUTS = ("boxes", "objectness", "scores")
_ALL_ANCHORS = derived("all anchors", lambda anchors: tuple(range(len(anchors) // 2)))
_NET_HEIGHT = derived("net_height", lambda net_height: net_height)
_NET_WIDTH = derived("net_width", lambda net_width: net_width)
_SIZES_TO_CENTER = {"center": 0.0, "left_top": 0.5, "right_bottom": -0.5}


@dataclass(frozen=True)
class _View:
    """How the image was put into the network's input, and the unit that boxes are wanted in."""

    net: tuple[int, int]  # height, width
    image: tuple[int, int]
    letter_box: bool
    relative: bool

    def filled(self) -> tuple[int, int]:
        box = Letterbox.fit(self.image, self.net)
        return (box.height, box.width) if self.letter_box else self.net

    def boxes(self, center: Bounded, size: Bounded) -> Bounded:
        """From shares of the network's input, [N, anchors, H, W, 2], to rows."""
        net, image, filled = (np.array(pair[::-1]) for pair in (self.net, self.image, self.filled()))
        # A size may be formed in the network's pixels first, where a narrow format overflows sooner.
        size = size.unspecified((size.magnitude + size.radius) * net > size.profile.largest)
        # Half of an odd margin is not rounded down here, as it was when the image was placed.
        margin, share = (center.lift(pixels) / net for pixels in ((net - filled) / 2, filled))
        boxes = concatenate([(center - margin) / share, size / share], -1).reshape(center.shape[0], -1, 4)
        return boxes if self.relative else boxes * np.tile(image, 2)


@darknet_op(draw=draw_yolo, outputs=_OUTPUTS, design=YOLO_BOXES)
def yolo_boxes(
    x: Bounded,
    *,
    classes: Size = 20,
    anchors: Anchors,
    mask: Choice = _ALL_ANCHORS,
    scale_x_y: float = 1.0,
    new_coords: bool = False,
    thresh: Threshold = 0.0,
    net_height: Size,
    net_width: Size,
    image_height: Size = _NET_HEIGHT,
    image_width: Size = _NET_WIDTH,
    letter_box: bool = False,
    relative: bool = True,
) -> Detections:
    """Anchors are in pixels of the network's input."""
    view = _View((net_height, net_width), (image_height, image_width), letter_box, relative)
    fields = _by_anchor(heads.yolo(x, classes=classes, scale_x_y=scale_x_y, new_coords=new_coords), len(mask))
    extent = fields[..., 2:4]
    growth = extent * extent * 4 if new_coords else exp(extent)
    # A port may take (x − ½)·scale + ½, which rounds near ½. Only the logistic's bound has room for that.
    offsets = fields[..., :2].widened(x.profile.storage.unit / 2 * abs(scale_x_y) * new_coords)
    boxes = view.boxes(_centers(offsets), growth * _sizes(anchors, mask) / np.array(view.net[::-1]))
    objectness = fields[..., 4:5]
    halves = is_zero(_by_anchor(x, len(mask))[..., 4:]) & (not new_coords)
    return boxes, *_thresholded(objectness, product(objectness, fields[..., 5:]), thresh, halves)


@darknet_op(draw=draw_gaussian, outputs=_OUTPUTS, design=GAUSSIAN_YOLO_BOXES)
def Gaussian_yolo_boxes(
    x: Bounded,
    *,
    classes: Size = 20,
    anchors: Anchors,
    mask: Choice = _ALL_ANCHORS,
    scale_x_y: float = 1.0,
    yolo_point: YoloPoint = "center",
    thresh: Threshold = 0.0,
    net_height: Size,
    net_width: Size,
    image_height: Size = _NET_HEIGHT,
    image_width: Size = _NET_WIDTH,
    letter_box: bool = False,
    relative: bool = True,
) -> Detections:
    """As `yolo_boxes`, with each score lowered by the mean of the box's four uncertainties."""
    view = _View((net_height, net_width), (image_height, image_width), letter_box, relative)
    fields = _by_anchor(heads.Gaussian_yolo(x, classes=classes, scale_x_y=scale_x_y), len(mask))
    size = exp(fields[..., 4:8:2]) * _sizes(anchors, mask) / np.array(view.net[::-1])
    center = _centers(fields[..., 0:4:2])
    if yolo_point != "center":
        center = center + size * _SIZES_TO_CENTER[yolo_point]
    objectness = fields[..., 8:9]
    scores = objectness * fields[..., 9:] * (1 - fields[..., 1:8:2].sum(-1, keepdims=True) / 4)
    halves = is_zero(_by_anchor(x, len(mask))[..., 8:])
    halves[..., 1:] = False
    return view.boxes(center, size), *_thresholded(objectness, scores, thresh, halves)


@darknet_op(draw=draw_region, outputs=_OUTPUTS, design=REGION_BOXES)
def region_boxes(
    x: Bounded,
    *,
    classes: Size = 20,
    anchors: Anchors,
    softmax: bool = False,
    thresh: Threshold = 0.0,
    net_height: Size,
    net_width: Size,
    image_height: Size = _NET_HEIGHT,
    image_width: Size = _NET_WIDTH,
    letter_box: bool = False,
    relative: bool = True,
    dialect: DialectName = DEFAULT_DIALECT,
) -> Detections:
    """Anchors are in cells of the grid."""
    view = _View((net_height, net_width), (image_height, image_width), letter_box, relative)
    mask = tuple(range(len(anchors) // 2))
    raw = _by_anchor(x, len(mask))
    size = exp(raw[..., 2:4]) * _sizes(anchors, mask) / np.array(x.shape[:1:-1])
    boxes = view.boxes(_centers(sigmoid(raw[..., :2])), size)
    is_fork = DIALECTS[dialect].region_by_cell
    objectness, shares, halves = sigmoid(raw[..., 4:5]), raw[..., 5:], is_zero(raw[..., 4:])
    if softmax:
        shares = probabilities(shares, -1)
        halves[..., 1:] = False
    elif not is_fork:
        shares = sigmoid(shares)
    scores = product(objectness, shares)
    if not is_fork:
        return boxes, *_thresholded(objectness, scores, thresh, halves)
    # The fork reports an objectness of 1, and thresholds the scores alone.
    scores = scores.reshape(x.shape[0], -1, classes)
    return boxes, x.like(np.ones(scores.shape[:2])), exceeds(scores, thresh).keep(scores)


def _by_anchor(x: Bounded, anchors: int) -> Bounded:
    """As [N, anchors, H, W, fields]."""
    return x.reshape(x.shape[0], anchors, -1, *x.shape[2:]).transpose(0, 1, 3, 4, 2)


def _sizes(anchors: Anchors, mask: Choice) -> Array:
    return np.reshape(anchors, (-1, 1, 1, 2))[list(mask)]


def _centers(offsets: Bounded) -> Bounded:
    height, width = offsets.shape[2:4]
    cells = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1)
    return (offsets + cells) / np.array([width, height])


def _thresholded(objectness: Bounded, scores: Bounded, thresh: float, halves: Mask) -> tuple[OneOf, OneOf]:
    """`halves` marks the factors, the objectness and then each class, that are the logistic of zero.

    That is one half, or with a Newton step for the quotient just below it, so it holds a port to `>`.
    """
    batch, classes = scores.shape[0], scores.shape[-1]
    is_object = exceeds(objectness, thresh, errs_low=halves[..., :1])
    is_found = is_object & exceeds(scores, thresh, errs_low=halves[..., :1] & halves[..., 1:])
    return (
        is_object.keep(objectness).map(lambda one: one.reshape(batch, -1)),
        is_found.keep(scores).map(lambda one: one.reshape(batch, -1, classes)),
    )
