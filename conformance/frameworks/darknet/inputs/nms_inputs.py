"""Test data for non-maximum suppression: boxes that crowd each other, and their scores."""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from conformance.arrays import Array, Floats
from conformance.spec import Draw

Crowd = Literal["clusters", "pixels", "scattered", "chain", "borderline", "exact", "degenerate"]
# The reference holds every pair of rows, for every class.
CrowdShape = tuple[
    Annotated[int, Meta(ge=1, le=4)], Annotated[int, Meta(ge=1, le=600)], Annotated[int, Meta(ge=1, le=100)]
]


def draw_sort(
    draw: Draw, *, shape: CrowdShape, values: Crowd = "clusters", ties: bool = False, thresh: float
) -> dict[str, Array]:
    """`shape` is that of the scores: N, rows, classes."""
    boxes = np.stack([_CROWDS[values](draw, shape[1], thresh) for _ in range(shape[0])])
    scores = _scores(draw, shape, ties)
    if values in ("chain", "borderline") and not ties:
        # Falling along the chain, so that each box's fate hangs on all before it.
        scores[..., 0] = 1 - np.arange(shape[1]) / shape[1]
    order = draw.choice([shape[1]], np.arange(shape[1]))
    return {"boxes": boxes[:, order].astype(np.float32), "scores": scores[:, order].astype(np.float32)}


def draw_obj(
    draw: Draw,
    *,
    shape: CrowdShape,
    values: Crowd = "clusters",
    ties: bool = False,
    unscaled: bool = False,
    thresh: float,
) -> dict[str, Array]:
    """`unscaled` scores are not multiplied by the objectness, so a box that has none may have scores."""
    ranked = draw_sort(draw, shape=(*shape[:2], 1), values=values, ties=ties, thresh=thresh)
    objectness = ranked["scores"][..., 0].copy()
    scores = ((1 if unscaled else objectness[..., None]) * _scores(draw, shape, ties)).astype(np.float32)
    return {"boxes": ranked["boxes"], "objectness": objectness, "scores": scores}


def _scores(draw: Draw, shape: CrowdShape, ties: bool) -> Floats:
    # Squared, so that some are too low for the usual thresholds, which suppression must not apply.
    scores = draw.integers(shape, 1, 3) / 4 if ties else np.square(draw.uniform(shape))
    return np.where(draw.chance(shape, 0.2), 0.0, scores)


def _clusters(draw: Draw, rows: int, thresh: float) -> Floats:
    """Around a few objects, some of which reach beyond the image."""
    objects = np.hstack([draw.uniform([rows // 8 + 1, 2]), draw.uniform([rows // 8 + 1, 2], 0.1, 0.5)])
    boxes = objects[draw.choice([rows], np.arange(len(objects)))]
    return boxes + np.tile(boxes[:, 2:], 2) * draw.uniform([rows, 4], -0.25, 0.25)


def _scattered(draw: Draw, rows: int, thresh: float) -> Floats:
    """Mostly apart along both axes, where two negative overlaps must not make an area."""
    return np.hstack([draw.uniform([rows, 2]), draw.uniform([rows, 2], 0.1, 0.3)])


def _chain(draw: Draw, rows: int, iou: Floats) -> Floats:
    """Equal boxes in a row, each with that IoU to the one before."""
    width, height = draw.uniform([2], 0.1, 0.2)
    x = np.cumsum(width * (1 - iou) / (1 + iou))
    return np.column_stack([x, np.full((rows, 3), [0.5, width, height])])


def _exact(draw: Draw, rows: int, thresh: float) -> Floats:
    """Boxes that touch, or that hold one of half or a quarter of their area."""
    sizes = draw.choice([rows, 2], [2, 4, 4])
    return np.hstack([4 * draw.integers([rows, 2], 0, 1), sizes]) / 8


def _degenerate(draw: Draw, rows: int, thresh: float) -> Floats:
    """Copies of one box, and lines and points inside it."""
    return np.hstack([np.full((rows, 2), 0.5), draw.choice([rows, 2], [0, 0.25, 0.25])])


_CROWDS: dict[Crowd, Callable[[Draw, int, float], Floats]] = {
    "clusters": _clusters,
    "pixels": lambda draw, rows, thresh: _clusters(draw, rows, thresh) * 64,
    "scattered": _scattered,
    "chain": lambda draw, rows, thresh: _chain(
        draw, rows, thresh + draw.choice([rows], [1e-3] * 5 + [-1e-3])
    ),
    "borderline": lambda draw, rows, thresh: _chain(
        draw, rows, thresh + draw.choice([rows], [0, 0, 0.05, -0.05])
    ),
    "exact": _exact,
    "degenerate": _degenerate,
}
