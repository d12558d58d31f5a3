from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from conformance.backends.torch.images import fitted

Detections = tuple[Tensor, Tensor, Tensor]


def yolo_boxes(
    x: Tensor,
    *,
    anchors: Sequence[float],
    mask: Sequence[int],
    scale_x_y: float,
    new_coords: bool,
    thresh: float,
    **view: Any,
) -> Detections:
    raw = _by_anchor(x, len(mask))
    squashed = raw if new_coords else raw.sigmoid()
    growth = (2 * raw[..., 2:4]).square() if new_coords else raw[..., 2:4].exp()
    center = _centers(squashed[..., :2], scale_x_y, **view)
    boxes = _in_image(center, growth * _sizes(anchors)[list(mask)], **view)
    return boxes, *_above(squashed[..., 4], squashed[..., 4:5] * squashed[..., 5:], thresh)


def Gaussian_yolo_boxes(
    x: Tensor,
    *,
    anchors: Sequence[float],
    mask: Sequence[int],
    scale_x_y: float,
    yolo_point: str,
    thresh: float,
    **view: Any,
) -> Detections:
    raw = _by_anchor(x, len(mask))
    squashed = raw.sigmoid()
    size = raw[..., [4, 6]].exp() * _sizes(anchors)[list(mask)]
    shift = {"center": 0, "left_top": 0.5, "right_bottom": -0.5}[yolo_point]
    center = _centers(squashed[..., [0, 2]], scale_x_y, **view)
    boxes = _in_image(center + shift * size if shift else center, size, **view)
    certainty = (1 - squashed[..., 1:8:2]).mean(-1, keepdim=True)
    return boxes, *_above(squashed[..., 8], certainty * squashed[..., 8:9] * squashed[..., 9:], thresh)


def region_boxes(
    x: Tensor, *, anchors: Sequence[float], softmax: bool, thresh: float, dialect: str, **view: Any
) -> Detections:
    raw = _by_anchor(x, len(anchors) // 2)
    squashed = raw.sigmoid()
    cell = torch.tensor([view["net_width"] / x.shape[3], view["net_height"] / x.shape[2]])
    size = raw[..., 2:4].exp() * _sizes(anchors) * cell
    boxes = _in_image(_centers(squashed[..., :2], 1, **view), size, **view)
    is_fork = dialect == "alexeyab"
    shares = raw[..., 5:].softmax(-1) if softmax else (raw if is_fork else squashed)[..., 5:]
    objectness = torch.ones_like(raw[..., 4]) if is_fork else squashed[..., 4]
    return boxes, *_above(objectness, squashed[..., 4:5] * shares, thresh)


def _by_anchor(x: Tensor, anchors: int) -> Tensor:
    return x.unflatten(1, (anchors, -1)).movedim(2, -1)


def _sizes(anchors: Sequence[float]) -> Tensor:
    return torch.tensor(anchors, dtype=torch.float32).view(-1, 1, 1, 2)


def _centers(offsets: Tensor, scale: float, *, net_height: int, net_width: int, **_: Any) -> Tensor:
    """In pixels of the network's input."""
    height, width = offsets.shape[2:4]
    cells = torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy"), -1)
    return (offsets * scale - (scale - 1) / 2 + cells) * torch.tensor(
        [net_width / width, net_height / height]
    )


def _in_image(center: Tensor, size: Tensor, *, letter_box: bool, relative: bool, **view: Any) -> Tensor:
    net, image = ((view[f"{of}_height"], view[f"{of}_width"]) for of in ("net", "image"))
    filled = torch.tensor((fitted(*image, *net) if letter_box else net)[::-1])
    margin = (torch.tensor(net[::-1]) - filled) / 2
    gain = (1 if relative else torch.tensor(image[::-1])) / filled
    return torch.cat([(center - margin) * gain, size * gain], -1).flatten(1, 3)


def _above(objectness: Tensor, scores: Tensor, thresh: float) -> tuple[Tensor, Tensor]:
    objectness, scores = objectness.flatten(1), scores.flatten(1, 3)
    is_object = objectness > thresh
    return objectness.where(is_object, 0), scores.where(is_object[..., None] & (scores > thresh), 0)
