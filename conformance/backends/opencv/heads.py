"""[yolo] and [region], whose output OpenCV decodes into boxes. Undoing that recovers most of the tensor."""

from dataclasses import replace

import numpy as np

from conformance.arrays import Array, Floats
from conformance.backends.opencv.nets import forward
from conformance.bounds.profile import SINGLE
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.frameworks.darknet.staging.stage import Staged, section_text, stage
from conformance.spec import Call
from conformance.workers.backend import Recovered

HEADS = ("yolo", "region")
_BOX_FIELDS = 5
# Decoding a field takes at most an exponential, good to 2 units in the last place, and two more roundings.
_DECODING_ERROR = SINGLE.growth(6)


def run_head(call: Call) -> Recovered:
    if call.name == "region" and DIALECTS[call.dialect].region_by_cell:
        raise NotImplementedError("the fork's [region] leaves x and y raw, and OpenCV's does not")
    staged = staged_head(call)
    (boxes,) = forward(staged.cfg, staged.weights, staged.x)
    batch, _, rows, columns = staged.x.shape
    fields = fields_of(boxes, batch, rows, columns)
    with np.errstate(all="ignore"):
        tensor = undecoded(fields)
        slack = _slack(fields, tensor, squares_sizes=call.keywords.get("new_coords", False))
        return Recovered(tensor.astype(np.float32).reshape(staged.x.shape), slack.reshape(staged.x.shape))


def staged_head(call: Call) -> Staged:
    """With the keys that OpenCV demands: anchors as large as the image, and no threshold on scores."""
    staged = stage(call)
    _, channels, rows, columns = staged.x.shape
    anchors = channels // (call.keywords.get("coords", 4) + 1 + call.keywords["classes"])
    keys = {"anchors": (columns, rows) * anchors, "thresh": 0}
    if call.name == "yolo":
        keys |= {"mask": tuple(range(anchors)), "nms_threshold": 0}
    _, entries = section_text(call.name, keys).split("\n", 1)
    return replace(staged, cfg=f"{staged.cfg.rstrip()}\n{entries}")


def fields_of(boxes: Array, batch: int, rows: int, columns: int) -> Floats:
    """From a row for each box to [N, anchors, fields, rows, columns]."""
    return boxes.reshape(batch, rows, columns, -1, boxes.shape[-1]).transpose(0, 3, 4, 1, 2).astype(float)


def undecoded(fields: Floats) -> Floats:
    rows, columns = fields.shape[3:]
    tensor = fields.copy()
    tensor[:, :, 0] = fields[:, :, 0] * columns - np.arange(columns)
    tensor[:, :, 1] = fields[:, :, 1] * rows - np.arange(rows)[:, None]
    tensor[:, :, 2:4] = np.log(fields[:, :, 2:4])
    tensor[:, :, 5:] /= fields[:, :, 4:5]
    return tensor


def _slack(fields: Floats, tensor: Floats, *, squares_sizes: bool) -> Floats:
    rows, columns = fields.shape[3:]
    slack = np.zeros(fields.shape)
    # An offset is measured from its cell's middle on the way, so even a tiny one has an error of that size.
    slack[:, :, 0] = _DECODING_ERROR * (np.abs(fields[:, :, 0]) * columns + 0.5)
    slack[:, :, 1] = _DECODING_ERROR * (np.abs(fields[:, :, 1]) * rows + 0.5)
    slack[:, :, 2:4] = np.inf if squares_sizes else _DECODING_ERROR
    slack[:, :, _BOX_FIELDS:] = _DECODING_ERROR * np.abs(tensor[:, :, _BOX_FIELDS:])
    # Nothing can be recovered from an overflow, an underflow, or a score that was suppressed to zero.
    is_lost = ~np.isfinite(fields) | (np.abs(fields) < SINGLE.min_normal)
    is_lost[:, :, :2] = is_lost[:, :, _BOX_FIELDS - 1] = False
    is_lost[:, :, _BOX_FIELDS:] |= ~np.isfinite(tensor[:, :, _BOX_FIELDS:])
    slack += SINGLE.unit * np.abs(tensor)  # for storing the result as float32
    return np.where(is_lost, np.inf, np.where(np.isfinite(tensor), slack, np.inf if squares_sizes else 0.0))
