from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from conformance.backends.cupy.images import fitted
from conformance.backends.cupy.runtime import DeviceArray, empty, launch, upload

Detections = tuple[DeviceArray, DeviceArray, DeviceArray]
_POINT_SHIFTS = {"center": 0.0, "left_top": 0.5, "right_bottom": -0.5}


class _Grid(NamedTuple):
    anchors: int
    classes: int
    height: int
    width: int


class _View(NamedTuple):
    net_height: int
    net_width: int
    filled_height: int
    filled_width: int
    unit_height: int
    unit_width: int


def yolo_boxes(x: DeviceArray, *, new_coords: bool, **options: Any) -> Detections:
    return _decode(x, "new_coords" if new_coords else "yolo", **options)


def Gaussian_yolo_boxes(x: DeviceArray, **options: Any) -> Detections:
    return _decode(x, "gaussian", **options)


def region_boxes(x: DeviceArray, *, anchors: Sequence[float], dialect: str, **options: Any) -> Detections:
    head = "fork_region" if dialect == "alexeyab" else "region"
    return _decode(x, head, anchors=anchors, mask=range(len(anchors) // 2), **options)


def _decode(
    x: DeviceArray,
    head: str,
    *,
    classes: int,
    anchors: Sequence[float],
    mask: Sequence[int],
    thresh: float,
    scale_x_y: float = 1.0,
    yolo_point: str = "center",
    softmax: bool = False,
    **view: Any,
) -> Detections:
    batch, _, height, width = x.shape
    rows = len(mask) * height * width
    sizes = upload(np.array(anchors, np.float32).reshape(-1, 2)[list(mask)])
    outputs = empty((batch, rows, 4)), empty((batch, rows)), empty((batch, rows, classes))
    layout = head, _Grid(len(mask), classes, height, width), _view(**view)
    settings = scale_x_y, _POINT_SHIFTS[yolo_point], softmax, thresh
    launch("boxes.decode", batch * rows, x, sizes, *outputs, *layout, *settings)
    return outputs


def _view(
    net_height: int, net_width: int, image_height: int, image_width: int, letter_box: bool, relative: bool
) -> _View:
    net, image = (net_height, net_width), (image_height, image_width)
    return _View(*net, *(fitted(image, net) if letter_box else net), *((1, 1) if relative else image))
