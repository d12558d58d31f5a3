"""The ops that are functions of darknet's library, and not layers."""

from collections.abc import Callable

from conformance.arrays import Outputs
from conformance.backends.darknet import detections, images
from conformance.backends.darknet.library import Library
from conformance.spec import Call

FUNCTIONS: dict[str, Callable[[Library, Call], Outputs]] = {
    "image_from_bytes": images.run_from_bytes,
    "resize_image": images.run_resizing,
    "letterbox_image": images.run_resizing,
    "yolo_boxes": detections.run_decoding,
    "Gaussian_yolo_boxes": detections.run_decoding,
    "region_boxes": detections.run_decoding,
    "nms_sort": detections.run_nms_sort,
    "nms_obj": detections.run_nms_obj,
}
