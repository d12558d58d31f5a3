"""Test data for non-maximum suppression: boxes that crowd each other, and their scores."""

import math
from collections.abc import Callable
from typing import Annotated, Literal, get_args

import numpy as np
from msgspec import Meta

from conformance.arrays import Array, Floats
from conformance.errors import InputError
from conformance.spec import Draw, Size
from conformance.spec.draw import check_size

Detections = Literal["crowd", "beside", "frame", "specks", "close-scores"]  # for any number of rows
Crowd = Literal["clusters", "pixels", "scattered", "chain", "borderline", "exact", "degenerate", Detections]
CrowdShape = tuple[Size, Annotated[int, Meta(ge=1, le=1 << 17)], Size]

_DETECTIONS = get_args(Detections)
# Of the other kinds, most pairs of boxes meet.
_MOST_CROWDED = 1 << 21
_ALL_SCORED = 40_000


def draw_sort(
    draw: Draw, *, shape: CrowdShape, values: Crowd = "clusters", ties: bool = False, thresh: float
) -> dict[str, Array]:
    """`shape` is that of the scores: N, rows, classes."""
    check_size([*shape[:2], 4])
    if values not in _DETECTIONS and shape[0] * shape[1] ** 2 > _MOST_CROWDED:
        raise InputError(
            f'that many rows of "{values}" are past the limit of {_MOST_CROWDED:,} pairs; "crowd" is not'
        )
    boxes = np.stack([_CROWDS[values](draw, shape[1], thresh) for _ in range(shape[0])])
    scores = _scores(draw, shape, ties)
    if values in _DETECTIONS and not ties:
        scores = _detector_scores(draw, shape, is_close=values == "close-scores")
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


def _detector_scores(draw: Draw, shape: CrowdShape, is_close: bool) -> Floats:
    """Nearly every row has the first class, up to a point, and a few of the others. No two scores tie."""
    rows = shape[1]
    ranks = draw.choice([rows], np.arange(rows))[:, None] + draw.integers([shape[0], 1, shape[2]], 0, rows)
    # Close ones are equal in 16 bits, or as whole numbers of 1 / 65,536.
    scores = 0.75 + ranks % rows * 2.0**-23 if is_close else np.square((ranks % rows + 1) / (rows + 1))
    shares = np.full(shape[2], min(0.8, 4 / shape[2], 400 / rows))
    shares[0] = 0.97 if rows < _ALL_SCORED else 0.1
    return np.where(draw.uniform(shape) < shares, scores, 0.0)


def _crowd(draw: Draw, rows: int, thresh: float) -> Floats:
    """Small enough for each object to meet few others. Among many rows most repeat their object closely."""
    count = min(rows // 5 + 1, 8 * math.isqrt(rows) + 100)
    sizes = np.ldexp(draw.uniform([count, 2], 0.2, 0.7), draw.integers([count, 1], -1, 0)) / math.isqrt(count)
    boxes = np.hstack([draw.uniform([count, 2]), sizes])[draw.choice([rows], np.arange(count))]
    reach = np.where(draw.chance([rows, 1], 1000 / rows), 0.25, 0.04)
    return boxes + np.tile(boxes[:, 2:], 2) * reach * draw.uniform([rows, 4], -1, 1)


def _beside(draw: Draw, rows: int, thresh: float) -> Floats:
    """Pairs apart from all others, whose IoU misses the threshold by any amount down to rounding."""
    pair, side = np.arange(rows) // 2, math.isqrt(rows // 2) + 1
    iou = np.clip(thresh + np.ldexp(draw.uniform([rows], -1, 1), -draw.integers([rows], 4, 16)), 0, 1)
    sizes = draw.uniform([rows, 2], 0.2, 0.45)[pair]
    shift = np.arange(rows) % 2 * (1 - iou) / (1 + iou)
    along = draw.integers([rows, 1], 0, 1) == np.arange(2)
    centres = np.column_stack([pair % side, pair // side]) + 0.25 + sizes * shift[:, None] * along
    return np.hstack([centres, sizes]) / side


def _frame(draw: Draw, rows: int, thresh: float) -> Floats:
    """In pixels of an 8K image and past its edges, beyond the offsets by which ports keep classes apart."""
    boxes = _crowd(draw, rows, thresh) * 9000
    boxes[:, :2] -= 500
    # Twins at the usual offsets, which meet only if one is shifted by its class.
    twins = min(rows // 4, 64)
    boxes[:twins] = boxes[rows - twins :]
    boxes[:twins, :2] -= draw.choice([twins, 1], [1024, 2048, 4096, 4096, 7680, 8192, 10000])
    return boxes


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
    "crowd": _crowd,
    "beside": _beside,
    "frame": _frame,
    # With areas below the epsilons that ports add to the union.
    "specks": lambda draw, rows, thresh: _crowd(draw, rows, thresh) / 1024,
    "close-scores": _crowd,
}
