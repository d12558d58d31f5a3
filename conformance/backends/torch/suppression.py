import torch
from torch import Tensor

_BLOCK = 128


def nms_sort(boxes: Tensor, scores: Tensor, *, thresh: float, nms_kind: str, beta_nms: float) -> Tensor:
    beta = {"greedynms": 0.6, "diounms": beta_nms}.get(nms_kind)
    return scores.where(_stays(boxes, scores, thresh, beta), 0)


def nms_obj(boxes: Tensor, objectness: Tensor, scores: Tensor, *, thresh: float) -> tuple[Tensor, Tensor]:
    stays = _stays(boxes, objectness[..., None], thresh, None)
    return objectness.where(stays[..., 0], 0), scores.where(stays, 0)


def _overlaps(some: Tensor, others: Tensor, beta: float | None) -> Tensor:
    """Of each of some boxes with each of the others. Both are [low or high, axis, box]."""
    (low, high), (other_low, other_high) = some[..., None], others[..., None, :]
    shared = torch.mul(*(high.minimum(other_high) - low.maximum(other_low)).clamp(min=0))
    iou = (shared / (torch.mul(*(high - low)) + torch.mul(*(other_high - other_low)) - shared)).nan_to_num(0)
    if beta is None:
        return iou
    diagonal = (high.maximum(other_high) - low.minimum(other_low)).square().sum(0)
    distance = ((high + low) / 2 - (other_high + other_low) / 2).square().sum(0)
    return iou - (distance / diagonal).nan_to_num(0).pow(beta)


def _stays(boxes: Tensor, ranks: Tensor, thresh: float, beta: float | None) -> Tensor:
    """The scores of all items and classes in one queue, of which a block at a time is settled."""
    item, row, category = ranks.nonzero(as_tuple=True)
    group = item * ranks.shape[2] + category
    center, size = boxes[item, row].T.split(2)
    corners = torch.stack([center - size / 2, center + size / 2])
    waiting = ranks[item, row, category].argsort(descending=True)
    waiting = waiting[group[waiting].argsort(stable=True)]

    def suppresses(some: Tensor, others: Tensor) -> Tensor:
        is_over = _overlaps(corners[..., some], corners[..., others], beta) > thresh
        return is_over & (group[some, None] == group[others])

    stays = ranks == 0
    while len(waiting):
        block, rest = waiting[:_BLOCK], waiting[_BLOCK:]
        kept = block[_settled(suppresses(block, block).triu(1))]
        stays[item[kept], row[kept], category[kept]] = True
        alike = int((group[rest] == group[block[-1]]).sum())
        waiting = torch.cat([rest[:alike][~suppresses(kept, rest[:alike]).any(0)], rest[alike:]])
    return stays


def _settled(suppresses: Tensor) -> Tensor:
    """Each round settles one more link of every chain."""
    kept = suppresses.new_ones(len(suppresses))
    while not (spared := ~suppresses[kept].any(0)).equal(kept):
        kept = spared
    return kept
