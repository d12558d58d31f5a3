import torch
from torch import Tensor


def nms_sort(boxes: Tensor, scores: Tensor, *, thresh: float, nms_kind: str, beta_nms: float) -> Tensor:
    beta = {"greedynms": 0.6, "diounms": beta_nms}.get(nms_kind)
    return scores.where(~_suppressed(_overlaps(boxes, beta) > thresh, scores), 0)


def nms_obj(boxes: Tensor, objectness: Tensor, scores: Tensor, *, thresh: float) -> tuple[Tensor, Tensor]:
    stays = ~_suppressed(_overlaps(boxes, None) > thresh, objectness[..., None])
    return objectness.where(stays[..., 0], 0), scores.where(stays, 0)


def _overlaps(boxes: Tensor, beta: float | None) -> Tensor:
    center, size = boxes.split(2, -1)
    low, high = (center - size / 2)[:, :, None], (center + size / 2)[:, :, None]
    other_low, other_high = low.transpose(1, 2), high.transpose(1, 2)
    shared = (high.minimum(other_high) - low.maximum(other_low)).clamp(min=0).prod(-1)
    area = (high - low).prod(-1)
    iou = (shared / (area + area.mT - shared)).nan_to_num(0)
    if beta is None:
        return iou
    diagonal = (high.maximum(other_high) - low.minimum(other_low)).square().sum(-1)
    distance = (center[:, :, None] - center[:, None]).square().sum(-1)
    return iou - (distance / diagonal).nan_to_num(0).pow(beta)


def _suppressed(overlapping: Tensor, ranks: Tensor) -> Tensor:
    """All items and classes at once: each step takes the best box that is left of each."""
    waiting = ranks != 0
    suppressed = torch.zeros_like(waiting)
    while waiting.any():
        best = ranks.where(waiting, -torch.inf).argmax(1, keepdim=True)
        waiting = waiting.scatter(1, best, False)
        suppressed |= waiting & overlapping.take_along_dim(best, 2)
        waiting &= ~suppressed
    return suppressed
