"""`Detector` with its boxes decoded, in the conventions that real ports have, and with mistakes to plant."""

import torch
from ports.torch_detector import Detector

DECODING_MISTAKES = (
    "twice the size",
    "scale_x_y ignored",
    "half a cell off",
    "cells swapped",
    "anchors reversed",
    "objectness squared",
)


def corners(boxes):
    return torch.cat([boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2], -1)


def rows(parts, order=(0, 1, 2, 3, 4)):
    """From each head's [N, anchors, H, W, columns] to [N, rows, columns]."""
    return torch.cat([one.permute(order).flatten(1, 3) for one in parts], 1)


def joined(heads, *names):
    return [torch.cat([head[name] for name in names], -1) for head in heads]


def suppressed(heads, threshold=0.3, overlap=0.5, across_classes=False):
    """The first image's boxes as rows of corners in pixels, score and class."""
    boxes, (scores, labels) = (
        corners(rows(joined(heads, "pixels"))[0]),
        rows(joined(heads, "scores"))[0].max(1),
    )
    sides = torch.minimum(boxes[:, None, 2:], boxes[:, 2:]) - torch.maximum(boxes[:, None, :2], boxes[:, :2])
    shared, areas = sides.clamp(min=0).prod(-1), (boxes[:, 2:] - boxes[:, :2]).prod(-1)
    rivals = (shared / (areas[:, None] + areas - shared) > overlap) & (
        (labels[:, None] == labels) | across_classes
    )
    kept = []
    for row in scores.argsort(descending=True).tolist():
        if scores[row] > threshold and not rivals[row, kept].any():
            kept.append(row)
    return torch.cat([boxes, scores[:, None], labels[:, None].to(boxes)], 1)[kept]


def padded(heads):
    found = suppressed(heads)
    boxes, scores, labels = torch.cat([found, found.new_zeros(500 - len(found), 6)])[None].split(
        [4, 1, 1], -1
    )
    return torch.tensor([[len(found)]]), boxes, scores[..., 0], labels[..., 0].long()


def best_first(heads):
    table = rows(joined(heads, "shares", "objectness", "classes"))
    return table[:, table[0, :, 4].argsort(descending=True)]


def best_class(heads):
    scores, labels = rows(joined(heads, "classes")).max(-1, keepdim=True)
    boxes, objectness = rows(joined(heads, "shares", "objectness")).split([4, 1], -1)
    return torch.cat([corners(boxes)[..., :2], boxes[..., 2:], objectness, labels.to(scores), scores], -1)


def thresholded(heads):
    table = rows(joined(heads, "shares", "objectness", "scores"), (0, 2, 3, 1, 4))
    return torch.cat([table[..., :5], table[..., 5:] * (table[..., 5:] > 0.2)], -1)


CONVENTIONS = {
    "centres in pixels": lambda heads: rows(joined(heads, "pixels", "objectness", "classes")),
    "corners and scores": lambda heads: (
        corners(rows(joined(heads, "shares")))[:, :, None],
        rows(joined(heads, "scores")),
    ),
    "columns first, heads reversed": lambda heads: rows(joined(heads[::-1], "pixels", "scores")).mT,
    "each head by cell": lambda heads: tuple(
        one.permute(0, 2, 3, 1, 4) for one in joined(heads, "pixels", "objectness", "classes")
    ),
    "each head in planes": lambda heads: tuple(
        one.permute(0, 1, 4, 2, 3).flatten(1, 2) for one in joined(heads, "shares", "objectness", "classes")
    ),
    "three tensors, clipped": lambda heads: (
        rows(joined(heads, "classes")),
        corners(rows(joined(heads, "shares"))).clamp(0, 1)[..., [1, 0, 3, 2]],
        rows(joined(heads, "objectness"))[..., 0],
    ),
    "best class": best_class,
    "thresholded": thresholded,
    "best first": best_first,
    "suppressed": suppressed,
    "suppressed across classes": lambda heads: suppressed(heads, across_classes=True)[:, [5, 4, 0, 1, 2, 3]],
    "suppressed and padded": padded,
}


class Decoder(Detector):
    def __init__(self, cfg, weights, convention="centres in pixels", **options):
        super().__init__(cfg, weights, **options)
        self.convention = CONVENTIONS.get(convention, convention)

    def forward(self, x):
        layers = super().forward(x)
        heads = [layer for layer in self.network.layers if layer.type == "yolo"]
        return self.convention([self.decoded(layer, layers[layer.index - 1]) for layer in heads])

    def decoded(self, layer, x):
        (_, height, width), mistake, mask = layer.shape, self.mistake, list(layer.decoding["mask"])
        raw = x.reshape(x.shape[0], len(mask), -1, height, width).permute(0, 1, 3, 4, 2)
        cells = torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy"), -1).to(
            x
        )
        cells = {"cells swapped": cells.flip(-1), "half a cell off": cells + 0.5}.get(mistake, cells)
        scale = 1 if mistake == "scale_x_y ignored" else layer.options.get("scale_x_y", 1)
        size = torch.tensor(self.network.shape[:0:-1]).to(x)
        centres = (raw[..., :2].sigmoid() * scale - (scale - 1) / 2 + cells) * (
            size / torch.tensor([width, height]).to(x)
        )
        anchors = torch.tensor(layer.decoding["anchors"]).to(x).view(-1, 1, 1, 2)
        anchors = anchors[mask[::-1] if mistake == "anchors reversed" else mask]
        sizes = raw[..., 2:4].exp() * anchors * (2 if mistake == "twice the size" else 1)
        objectness, classes = raw[..., 4:5].sigmoid(), raw[..., 5:].sigmoid()
        objectness = objectness * objectness if mistake == "objectness squared" else objectness
        pixels = torch.cat([centres, sizes], -1)
        return {
            "raw": raw,
            "pixels": pixels,
            "shares": pixels / size.repeat(2),
            "objectness": objectness,
            "classes": classes,
            "scores": objectness * classes,
        }
