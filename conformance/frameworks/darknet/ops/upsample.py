"""Darknet's upsample layer. A negative stride sums blocks instead of repeating pixels."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from conformance.arrays import Array
from conformance.bounds import Bounded, concatenate
from conformance.errors import InputError
from conformance.frameworks.darknet.arithmetic.gradients import onto, with_delta
from conformance.frameworks.darknet.designs.spatial import UPSAMPLE, UPSAMPLE_BACKWARD
from conformance.frameworks.darknet.ops import darknet_op
from conformance.spec import Nchw
from conformance.spec.draw import MAX_ELEMENTS, Draw, Pattern

Stride = Annotated[int, Meta(ge=-4096, le=4096)]


def _draw(draw: Draw, *, shape: Nchw, values: Pattern = "normal", stride: int) -> dict[str, Array]:
    if stride == 0 or -stride > min(shape[2:]) or math.prod(shape) * max(stride, 1) ** 2 > 4 * MAX_ELEMENTS:
        raise InputError(f"stride {stride} gives an empty or oversized output for the shape {list(shape)}")
    return {"x": draw.values(values, shape)}


@darknet_op(draw=_draw, design=UPSAMPLE)
def upsample(x: Bounded, *, stride: Stride = 2, scale: float = 1.0) -> Bounded:
    return _repeat(x * scale, stride) if stride > 0 else _sum_blocks(x * scale, -stride)


def _output_shape(shape: Nchw, stride: int) -> tuple[int, ...]:
    return *shape[:2], *(side * stride if stride > 0 else side // -stride for side in shape[2:])


@darknet_op(draw=with_delta(upsample, _output_shape), outputs=("x_delta",), design=UPSAMPLE_BACKWARD)
def upsample_backward(
    x: Bounded,
    delta: Bounded,
    *,
    previous_delta: Bounded | None = None,
    stride: Stride = 2,
    scale: float = 1.0,
) -> Bounded:
    if stride > 0:
        return onto(previous_delta, _sum_blocks(delta * scale, stride))
    # This direction overwrites the part of the previous delta that the forward pass read.
    written = _repeat(delta * scale, -stride).reshape(-1)
    before = previous_delta if previous_delta is not None else x.lift(np.zeros(x.shape))
    return concatenate([written, before.reshape(-1)[written.shape[0] :]], axis=0).reshape(*x.shape)


def _repeat(x: Bounded, stride: int) -> Bounded:
    return x.moved(lambda array: array.repeat(stride, axis=2).repeat(stride, axis=3))


def _sum_blocks(x: Bounded, stride: int) -> Bounded:
    batch, channels, height, width = x.shape
    blocks = (batch, channels, height // stride, stride, width // stride, stride)
    # Where the stride does not divide, darknet reads the buffer's front as the smaller size; no crop.
    return x.reshape(-1)[: math.prod(blocks)].reshape(*blocks).sum((3, 5))
