import numpy as np

from conformance.backends.cupy.runtime import DeviceArray, copy, launch, zeros


def nms_sort(
    boxes: DeviceArray, scores: DeviceArray, *, thresh: float, nms_kind: str, beta_nms: float
) -> DeviceArray:
    return _swept(boxes, scores, thresh, beta={"greedynms": 0.6, "diounms": beta_nms}.get(nms_kind, 0.0))


def nms_obj(
    boxes: DeviceArray, objectness: DeviceArray, scores: DeviceArray, *, thresh: float
) -> tuple[DeviceArray, DeviceArray]:
    remaining = _swept(boxes, objectness.reshape(*objectness.shape, 1), thresh, beta=0.0)
    scores = copy(scores)
    launch("suppression.clear_suppressed", scores.size, objectness, remaining, scores, scores.shape[2])
    return remaining.reshape(*objectness.shape), scores


def _swept(boxes: DeviceArray, ranks: DeviceArray, thresh: float, beta: float) -> DeviceArray:
    batch, rows, classes = ranks.shape
    order, remaining = zeros((batch, classes, rows), np.int32), copy(ranks)
    launch("suppression.sort", ranks.size, ranks, order, rows, classes)
    launch("suppression.sweep", batch * classes, boxes, order, remaining, rows, classes, thresh, beta)
    return remaining
