from collections.abc import Sequence

import torch
from torch import Tensor


def softmax(x: Tensor, *, groups: int, temperature: float, tree: Sequence[int]) -> Tensor:
    logits = x.flatten(1) / temperature
    if not tree:
        return logits.unflatten(1, (groups, -1)).softmax(2).flatten(1)
    y = torch.zeros_like(logits)
    y[:, : sum(tree)] = _softmax_of_runs(logits, tree, 1)
    return y


def yolo(x: Tensor, *, classes: int, scale_x_y: float, new_coords: bool) -> Tensor:
    boxes = x.unflatten(1, (-1, 5 + classes)).clone()
    if not new_coords:
        boxes[:, :, :2].sigmoid_()
        boxes[:, :, 4:].sigmoid_()
    boxes[:, :, :2].mul_(scale_x_y).sub_((scale_x_y - 1) / 2)
    return boxes.flatten(1, 2)


def Gaussian_yolo(x: Tensor, *, classes: int, scale_x_y: float) -> Tensor:
    raw = x.unflatten(1, (-1, 9 + classes))
    boxes = raw.sigmoid()
    boxes[:, :, 4:7:2] = raw[:, :, 4:7:2]
    boxes[:, :, 0:3:2].mul_(scale_x_y).sub_((scale_x_y - 1) / 2)
    return boxes.flatten(1, 2)


def region(
    x: Tensor,
    *,
    classes: int,
    coords: int,
    softmax: bool,
    background: bool,
    tree: Sequence[int],
    dialect: str,
) -> Tensor:
    raw = x.unflatten(1, (-1, coords + 1 + classes))
    boxes = raw.clone()
    first, runs = coords + 1, tree or [classes] * softmax
    if dialect == "alexeyab":
        first = 5
        if first + sum(runs) > raw.shape[2]:
            raise NotImplementedError("with so few coords the fork reads out of bounds")
        boxes[:, :, 4].sigmoid_()
    else:
        boxes[:, :, :2].sigmoid_()
        if not background:
            boxes[:, :, coords].sigmoid_()
        elif softmax and not tree:
            first, runs = coords, [classes + 1]
        if not runs:
            boxes[:, :, first:].sigmoid_()
    if runs:
        boxes[:, :, first : first + sum(runs)] = _softmax_of_runs(raw[:, :, first:], runs, 2)
    return (boxes.permute(0, 3, 4, 1, 2) if dialect == "alexeyab" else boxes).reshape(x.shape)


def detection(x: Tensor, *, classes: int, side: int, softmax: bool) -> Tensor:
    y = x.flatten(1).clone()
    if softmax:
        scores = y[:, : side * side * classes]
        scores.copy_(scores.unflatten(1, (side * side, classes)).softmax(2).flatten(1))
    return y


def iseg(x: Tensor, *, classes: int, ids: int) -> Tensor:
    scores, embeddings = x.split([classes, ids], 1)
    return torch.cat([scores.sigmoid(), embeddings], 1)


def _softmax_of_runs(x: Tensor, runs: Sequence[int], axis: int) -> Tensor:
    parts = x.narrow(axis, 0, sum(runs)).split(list(runs), axis)
    return torch.cat([part.softmax(axis) for part in parts], axis)
