"""The tensors of a case: above all, where its points lie."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from conformance.arrays import Array, Floats
from conformance.errors import InputError
from conformance.primitives.grid_sample.coordinates import FARTHEST_PIXEL, Axis, Mode, Padding
from conformance.spec import Dims, Draw, Pattern, Shape, companion

Points = Literal[
    "inside",
    "around",
    "lattice",
    "flow",
    "clustered",
    "edges",
    "outside-band",
    "reflections",
    "ties",
    "near-ties",
    "centres",
    "near-centres",
    "far",
    "far-wrapping",
    "huge",
    "huge-overflowing",
    "nonfinite",
]
Precision = Literal["float32", "float64"]

_DEFAULT_OUTPUT = {2: (6, 9), 3: (3, 4, 6)}
MAX_SAMPLES = 1 << 23


def draw_forward(
    draw: Draw,
    *,
    points: Points = "around",
    shape: Shape,
    output: Shape = (),
    values: Pattern = "normal",
    dtype: Precision = "float32",
    mode: Mode,
    padding_mode: Padding,
    align_corners: bool,
) -> dict[str, Array]:
    output = output or _DEFAULT_OUTPUT.get(len(shape) - 2, ())
    batch = shape[0] if shape else 0
    check_shapes(shape, (batch, *output, len(output)), mode)
    if math.prod(max(size, 1) for size in (*shape[:2], *output)) > MAX_SAMPLES:
        raise InputError(f"the output is past the limit of {MAX_SAMPLES:,} elements")
    axes = [Axis(size, padding_mode, align_corners) for size in reversed(shape[2:])]
    grid = _grid(draw, points, axes, (batch, *output), dtype)
    return {"input": draw.values(values, shape, dtype), "grid": grid.astype(dtype)}


def draw_backward(
    draw: Draw,
    *,
    points: Points = "around",
    shape: Shape,
    output: Shape = (),
    values: Pattern = "normal",
    gradients: Pattern | None = None,
    dtype: Precision = "float32",
    mode: Mode,
    padding_mode: Padding,
    align_corners: bool,
) -> dict[str, Array]:
    tensors = draw_forward(
        draw,
        points=points,
        shape=shape,
        output=output,
        values=values,
        dtype=dtype,
        mode=mode,
        padding_mode=padding_mode,
        align_corners=align_corners,
    )
    sampled = (*shape[:2], *tensors["grid"].shape[1:-1])
    return tensors | {"grad_output": draw.values(gradients or companion(values), sampled, dtype)}


def check_shapes(image: Dims, grid: Dims, mode: Mode) -> None:
    if len(image) not in (4, 5) or 0 in image[2:]:
        raise InputError(f"the input must be 4-D or 5-D with no empty spatial axis, not {list(image)}")
    if (len(grid), *grid[:1], *grid[-1:]) != (len(image), image[0], len(image) - 2):
        raise InputError(f"a grid of shape {list(grid)} does not fit an input of shape {list(image)}")
    if mode == "bicubic" and len(image) == 5:
        raise InputError("bicubic takes only 4-D input")


def _grid(draw: Draw, points: Points, axes: list[Axis], shape: Dims, dtype: Precision) -> Floats:
    """Each point is of its kind along one axis or along all; an inside coordinate hides nothing."""
    if points == "lattice":
        return _lattice(draw, shape)
    if points == "flow":  # each pixel moves a few from its place
        return _lattice(draw, shape) + draw.uniform([*shape, len(axes)], -5, 5) / [axis.size for axis in axes]
    grid = np.stack([_KINDS[points](draw, axis, shape, dtype) for axis in axes], axis=-1)
    if points in ("around", "clustered"):
        return grid
    along = draw.choice(shape, np.arange(len(axes) + 1))[..., None]
    of_kind = (along == np.arange(len(axes))) | (along == len(axes))
    grid = np.where(of_kind, grid, draw.uniform(grid.shape, -1, 1))
    if points in ("huge-overflowing", "nonfinite"):
        # These have no right answer; the ordinary points among them, and in later items, do.
        ordinary = draw.chance(shape, 0.5)
        ordinary[1:] = True
        grid = np.where(ordinary[..., None], draw.uniform(grid.shape, -1, 1), grid)
    return grid


def _lattice(draw: Draw, shape: Dims) -> Floats:
    """A resize from corner to corner, as real grids are; later items are zoomed and shifted."""
    batch, *output = shape
    lines = [2 * np.arange(count) / max(count - 1, 1) - 1 for count in output]
    identity = np.stack(np.meshgrid(*lines, indexing="ij")[::-1], axis=-1)
    per_item = (batch, *[1] * len(output), len(output))
    zoom, shift = draw.uniform(per_item, 0.5, 1.5), draw.uniform(per_item, -0.25, 0.25)
    zoom[:1], shift[:1] = 1, 0
    return identity * zoom + shift


def _edges(draw: Draw, axis: Axis, shape: Dims, dtype: Precision) -> Floats:
    """±1, the outermost pixel centres and the first ones outside, each with its two neighbours."""
    marks = np.array([1, *axis.to_grid(np.array([axis.size - 1.0, axis.size]))], dtype)
    marks = np.concatenate([marks[:1], marks, np.nextafter(marks, -np.inf), np.nextafter(marks, np.inf)])
    return draw.choice(shape, np.concatenate([marks, -marks]))


def _outside_band(draw: Draw, axis: Axis, shape: Dims, dtype: Precision) -> Floats:
    """Each half pixel from the outermost centres to three pixels outside the image."""
    left = np.arange(-3.5, 0, 0.5)
    starts = np.concatenate([left, axis.size - 1.5 - left])
    return axis.to_grid(draw.choice(shape, starts) + draw.uniform(shape, 0, 0.5))


def _reflections(draw: Draw, axis: Axis, shape: Dims, dtype: Precision) -> Floats:
    images_away = np.array([1, 2, 3, 4, 5, 8, 17, 64, 251, 498])
    return 2 * draw.choice(shape, [*images_away, *-images_away]) + draw.uniform(shape, -1, 1)


def _marks(offset: float, *, near: bool) -> Callable[[Draw, Axis, Dims, Precision], Floats]:
    """Whole pixel coordinates plus `offset`, in and around the image; if `near`, missed by a little."""

    def kind(draw: Draw, axis: Axis, shape: Dims, dtype: Precision) -> Floats:
        x = axis.to_grid(draw.choice(shape, np.arange(-4, axis.size + 3)) + offset)
        if not near:
            return x
        # Half are within a few ulps, where either side is right; the rest reach well past that.
        finest = np.finfo(dtype).nmant + 1
        bits = np.where(draw.chance(shape, 0.5), draw.integers(shape, 10, finest), finest - 1)
        return x + np.ldexp(draw.choice(shape, [-1.0, 1.0]), -bits)

    return kind


def _far(draw: Draw, axis: Axis, shape: Dims, dtype: Precision) -> Floats:
    """Up to the last coordinate whose fraction float32 can still hold."""
    distance = np.ldexp(draw.uniform(shape, 0.5, 0.99) * FARTHEST_PIXEL, -draw.integers(shape, 0, 13))
    return axis.to_grid(distance * draw.choice(shape, [-1, 1]))


def _far_wrapping(draw: Draw, axis: Axis, shape: Dims, dtype: Precision) -> Floats:
    """A power of two from a pixel of the image, where an index that has lost its high bits lands."""
    distance = np.ldexp(draw.choice(shape, [-1.0, 1.0]), draw.choice(shape, [8, 12, 15, 16, 17, 20]))
    return axis.to_grid(distance + draw.uniform(shape, 0, axis.size - 1))


def _either_sign(*sizes: float) -> Callable[[Draw, Axis, Dims, Precision], Floats]:
    return lambda draw, axis, shape, dtype: draw.choice(shape, [*sizes, *(-size for size in sizes)])


_KINDS: dict[Points, Callable[[Draw, Axis, Dims, Precision], Floats]] = {
    "inside": lambda draw, axis, shape, dtype: draw.uniform(shape, -1, 1),
    "around": lambda draw, axis, shape, dtype: draw.uniform(shape, -1.3, 1.3),
    # All in one cell, so that their gradients collide.
    "clustered": lambda draw, axis, shape, dtype: axis.to_grid(axis.size // 2 - draw.uniform(shape)),
    "edges": _edges,
    "outside-band": _outside_band,
    "reflections": _reflections,
    "ties": _marks(0.5, near=False),
    "near-ties": _marks(0.5, near=True),
    "centres": _marks(0.0, near=False),
    "near-centres": _marks(0.0, near=True),
    "far": _far,
    "far-wrapping": _far_wrapping,
    "huge": _either_sign(5e6, 1e7, 1e8, 1e10, 1e15),
    "huge-overflowing": _either_sign(1e19, 1e30, 3e38),
    "nonfinite": lambda draw, axis, shape, dtype: draw.choice(shape, [np.inf, -np.inf, np.nan]),
}
