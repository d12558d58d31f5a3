"""What darknet's detector finds: the boxes above its threshold that suppression leaves."""

from collections.abc import Sequence

import numpy as np

from conformance.arrays import Array, Floats
from conformance.frameworks.darknet.arithmetic.overlaps import GREEDY_BETA
from conformance.frameworks.darknet.boxes.heads import Decoded, Head
from conformance.judge.detections import Detections, iou

THRESHOLD, SUPPRESSION_THRESHOLD = 0.25, 0.45
MOST_CANDIDATES = 10_000  # for one image; only random weights reach it


def suppression_of(heads: Sequence[Head]) -> tuple[str, float]:
    """`nms_kind` and `beta_nms`, which the detector takes from the last head."""
    decoding = heads[-1].layer.decoding
    kind = str(decoding.get("nms_kind", "default"))
    betas = {"greedynms": GREEDY_BETA, "diounms": float(np.asarray(decoding.get("beta_nms", 0)))}
    return (kind, betas[kind]) if kind in betas else ("default", 0.0)


@np.errstate(all="ignore")
def overlaps(boxes: Floats, others: Floats, kind: str = "default", beta: float = 0.0) -> Floats:
    """Of each box with each other one, by the measure that darknet suppresses with."""
    if kind == "default":
        return iou(boxes, others)
    apart = np.abs(boxes[:, None, :2] - others[:, :2])
    around = np.maximum(
        apart + (boxes[:, None, 2:] + others[:, 2:]) / 2, np.maximum(boxes[:, None, 2:], others[:, 2:])
    )
    return iou(boxes, others) - np.nan_to_num((apart**2).sum(-1) / (around**2).sum(-1)) ** beta


def detect(boxes: Floats, scores: Floats, suppression: tuple[str, float] | None) -> Detections:
    """From one image's boxes [rows, 4] and scores [rows, classes]."""
    rows, labels = np.nonzero(scores > THRESHOLD)
    order = np.argsort(-scores[rows, labels], kind="stable")[:MOST_CANDIDATES]
    rows, labels = rows[order], labels[order]
    kept = np.ones(len(rows), bool)
    for label in np.unique(labels) if suppression else ():
        assert suppression
        kept[labels == label] = _survivors(boxes[rows[labels == label]], suppression)
    return Detections(boxes[rows[kept]], labels[kept], scores[rows[kept], labels[kept]])


def _survivors(boxes: Floats, suppression: tuple[str, float]) -> Array:
    kept, left = np.zeros(len(boxes), bool), np.arange(len(boxes))
    while len(left):
        kept[left[0]] = True
        left = left[1:][
            ~(overlaps(boxes[left[:1]], boxes[left[1:]], *suppression)[0] > SUPPRESSION_THRESHOLD)
        ]
    return kept


def detections_in(table: Decoded) -> list[Detections]:
    """For each item of the batch."""
    return [
        detect(*pair, suppression_of(table.heads)) for pair in zip(table.boxes, table.scores, strict=True)
    ]
