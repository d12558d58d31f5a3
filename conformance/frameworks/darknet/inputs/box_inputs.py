"""Test data for box decoding: a head's input, with scores on both sides of the threshold and on it."""

import math
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from conformance.arrays import Array
from conformance.errors import InputError
from conformance.frameworks.darknet.ops import heads
from conformance.spec import Count, Draw, Size

Anchors = tuple[float, ...]  # widths and heights in turn
Choice = tuple[Count, ...]
Threshold = Annotated[float, Meta(ge=0, le=1)]
Grid = tuple[Size, Size, Size]  # N, H, W
Fields = Literal["normal", "wide", "exact", "borderline", "beside", "overflowing"]


def draw_yolo(
    draw: Draw,
    *,
    grid: Grid,
    values: Fields = "normal",
    classes: int,
    anchors: Anchors,
    mask: Choice,
    thresh: float,
    new_coords: bool,
) -> dict[str, Array]:
    shape = _shape(grid, heads.YOLO_FIELDS + classes, anchors, mask)
    return {"x": (_shares if new_coords else _logits)(draw, values, shape, thresh)}


def draw_gaussian(
    draw: Draw,
    *,
    grid: Grid,
    values: Fields = "normal",
    classes: int,
    anchors: Anchors,
    mask: Choice,
    thresh: float,
) -> dict[str, Array]:
    return {"x": _logits(draw, values, _shape(grid, heads.GAUSSIAN_FIELDS + classes, anchors, mask), thresh)}


def draw_region(
    draw: Draw, *, grid: Grid, values: Fields = "normal", classes: int, anchors: Anchors, thresh: float
) -> dict[str, Array]:
    mask = tuple(range(len(anchors) // 2))
    return {"x": _logits(draw, values, _shape(grid, heads.YOLO_FIELDS + classes, anchors, mask), thresh)}


def _shape(grid: tuple[int, int, int], fields: int, anchors: Anchors, mask: Choice) -> tuple[int, ...]:
    if len(anchors) % 2 or not mask or max(mask) >= len(anchors) // 2:
        raise InputError("`anchors` must hold a width and a height for each anchor that `mask` names")
    return (grid[0], len(mask) * fields, *grid[1:])


def _logits(draw: Draw, values: Fields, shape: tuple[int, ...], thresh: float) -> Array:
    if values == "beside" and 0 < thresh < 1:
        # Rounded, so that the last bit of the logarithm does not matter.
        return _beside(
            draw, shape, round(math.log(thresh / (1 - thresh)), 9), 2 * draw.normal(shape), certain=18
        )
    among = {
        "exact": [0, 0, 0, 1, -1, 3],
        "borderline": [0, 1e-9, -1e-9, 1e-7, -1e-7, 1e-3, -1e-3, 20],
        "overflowing": [0, 1, -1, 3, -3, 100],
    }
    if values in among:
        return draw.choice(shape, np.array(among[values], np.float32))
    return (draw.normal(shape) * (12 if values == "wide" else 2)).astype(np.float32)


def _shares(draw: Draw, values: Fields, shape: tuple[int, ...], thresh: float) -> Array:
    """Under `new_coords` the convolution before the head has applied the logistic."""
    if values == "beside":
        return _beside(draw, shape, thresh, draw.uniform(shape), certain=1)
    near = [thresh * (1 + step * 2.0**-23) for step in (-1, 0, 1)]
    among = {"exact": [0, 0.25, 0.5, 0.5, 0.75, 1, 1], "borderline": [*near, np.sqrt(thresh), 1]}
    if values in among:
        return draw.choice(shape, np.array(among[values], np.float32))
    return draw.uniform(shape, 0, 2 if values == "wide" else 1).astype(np.float32)


def _beside(draw: Draw, shape: tuple[int, ...], mark: float, ordinary: Array, certain: float) -> Array:
    """A third miss the mark by any amount from an eighth to the last bit. A third let a product do so."""
    near = mark * (1 + np.ldexp(draw.uniform(shape, -1, 1), -draw.integers(shape, 3, 22)))
    return np.choose(draw.integers(shape, 0, 2), [near, certain, ordinary]).astype(np.float32)
