"""Darknet's reorg, which is not space-to-depth, and the fork's reorg3d, which is.

Both are one pair of permutations. They differ in the shape that they read the buffer as.
"""

import math

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Bounded
from conformance.errors import InputError
from conformance.frameworks.darknet.arithmetic.gradients import with_delta
from conformance.frameworks.darknet.designs.spatial import REORG, REORG3D, REORG_BACKWARD
from conformance.frameworks.darknet.ops import darknet_op
from conformance.spec import Count, Nchw, Size
from conformance.spec.draw import MAX_ELEMENTS, Draw, Pattern

Dims = tuple[int, ...]


def _draw(
    draw: Draw,
    *,
    shape: Nchw,
    values: Pattern = "normal",
    stride: int,
    reverse: bool,
    flatten: bool,
    extra: int,
) -> dict[str, Array]:
    if flatten and extra:
        raise InputError("with both flatten and extra, darknet reads out of bounds")
    if shape[0] * extra > MAX_ELEMENTS:
        raise InputError(f"extra is past the limit of {MAX_ELEMENTS:,} elements")
    if not extra:
        _check(shape, stride, reverse, splits=0 if flatten else shape[1])
    return {"x": draw.values(values, shape)}


def _draw_3d(
    draw: Draw, *, shape: Nchw, values: Pattern = "normal", stride: int, reverse: bool
) -> dict[str, Array]:
    _check(shape, stride, reverse, splits=_reported(shape, stride, reverse)[1])
    return {"x": draw.values(values, shape)}


def _check(shape: Dims, stride: int, reverse: bool, splits: int) -> None:
    if splits % stride**2 or math.prod(_reported(shape, stride, reverse)) != math.prod(shape):
        raise InputError(f"stride {stride} does not divide the shape {list(shape)}")


@darknet_op(draw=_draw, design=REORG)
def reorg(
    x: Bounded, *, stride: Size = 1, reverse: bool = False, flatten: bool = False, extra: Count = 0
) -> Bounded:
    if extra:
        return x.reshape(x.shape[0], -1).moved(lambda array: np.pad(array, ((0, 0), (0, extra))))
    moved = x.moved(lambda array: _permute(array, x.shape, stride, reverse, flatten))
    return moved.reshape(*_reported(x.shape, stride, reverse))


def _output_shape(shape: Nchw, stride: int, reverse: bool, extra: int) -> Dims:
    return (shape[0], math.prod(shape[1:]) + extra) if extra else _reported(shape, stride, reverse)


@darknet_op(draw=with_delta(reorg, _output_shape), outputs=("x_delta",), design=REORG_BACKWARD)
def reorg_backward(
    x: Bounded,
    delta: Bounded,
    *,
    previous_delta: Bounded | None = None,
    stride: Size = 1,
    reverse: bool = False,
    flatten: bool = False,
    extra: Count = 0,
) -> Bounded:
    """It overwrites `previous_delta`."""
    if extra and not reverse:
        return delta[:, :-extra].reshape(*x.shape)
    # Backward, `reverse` goes before `extra`, and permutes the front of the buffer.
    if extra and x.shape[1] % stride**2:
        raise InputError(f"stride {stride} does not divide the shape {list(x.shape)}")
    front = delta.reshape(-1)[: x.value.size]
    return front.moved(lambda array: _permute(array, x.shape, stride, not reverse, flatten)).reshape(*x.shape)


@darknet_op(draw=_draw_3d, design=REORG3D)
def reorg3d(x: Bounded, *, stride: Size = 1, reverse: bool = False) -> Bounded:
    """`reverse` is not the inverse: it reads the input as if it had the output's shape."""
    shape = _reported(x.shape, stride, reverse)
    return x.moved(lambda array: _permute(array, shape, stride, reverse, flatten=False)).reshape(*shape)


def _permute(array: Floats, shape: Dims, stride: int, reverse: bool, flatten: bool) -> Floats:
    batch, channels, height, width = shape
    if flatten:
        matrix = (height * width, channels) if reverse else (channels, height * width)
        return array.reshape(batch, *matrix).transpose(0, 2, 1)
    if reverse:
        return array.reshape(batch, stride, stride, -1, height, width).transpose(0, 3, 4, 1, 5, 2)
    return array.reshape(batch, -1, height, stride, width, stride).transpose(0, 3, 5, 1, 2, 4)


def _reported(shape: Dims, stride: int, reverse: bool) -> Dims:
    batch, channels, height, width = shape
    if reverse:
        return batch, channels // stride**2, height * stride, width * stride
    return batch, channels * stride**2, height // stride, width // stride
