"""Mistakes in darknet's upsample layer."""

import math
from collections.abc import Callable

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded
from conformance.frameworks.darknet.mistakes.planes import bilinear, pixel_centres, pixel_corners
from conformance.judge.causes.catalogue import Result, Right, mistake


@mistake("upsample")
def up_bilinear(x: Bounded, stride: int, scale: float) -> Result:
    """Interpolates between pixel centres instead of repeating each pixel.

    Use nearest-neighbour upsampling.
    """
    plane = [length * stride for length in x.shape[2:]]
    return bilinear(x, plane, pixel_centres) * scale if stride > 1 else None


@mistake("upsample")
def up_bilinear_aligned(x: Bounded, stride: int, scale: float) -> Result:
    """Interpolates with the corners aligned instead of repeating each pixel.

    Use nearest-neighbour upsampling.
    """
    plane = [length * stride for length in x.shape[2:]]
    return bilinear(x, plane, pixel_corners) * scale if stride > 1 else None


@mistake("upsample")
def up_tiled(x: Bounded, stride: int, scale: float) -> Result:
    """Repeats the whole image instead of each pixel, as `tile` and torch's `repeat` do.

    Read output pixel i from input pixel i / stride.
    """
    return x.moved(lambda array: np.tile(array, (stride, stride))) * scale if stride > 1 else None


@mistake("upsample")
def up_float_index(x: Bounded, stride: int, scale: float) -> Result:
    """Reads pixel (int)(i * (1.0f / stride)), which falls one short at some strides, such as 41.

    Divide i by the stride in integers.
    """
    return _reading(x, stride, scale, lambda i: i.astype(np.float32) * np.float32(1 / stride))


@mistake("upsample")
def up_fixed_point_index(x: Bounded, stride: int, scale: float) -> Result:
    """Reads pixel (i * ceil(65536 / stride)) >> 16, which runs one ahead in a long row.

    Divide i by the stride in integers.
    """
    return _reading(x, stride, scale, lambda i: i * math.ceil(65536 / stride) >> 16)


@mistake("upsample")
def up_stride_fixed(right: Right, stride: int) -> Result:
    """Always doubles the size, whatever `stride` says.

    Repeat each pixel `stride` times along both axes.
    """
    return right(stride=2) if stride != 2 else None


@mistake("upsample", "upsample_backward")
def up_scale_ignored(right: Right, scale: float) -> Result:
    """Ignores `scale`.

    Multiply every value by `scale`, in both directions.
    """
    return right(scale=1.0) if scale != 1 else None


@mistake("upsample")
def up_reverse_averages(right: Right, stride: int) -> Result:
    """Averages each block where the stride is negative.

    Sum the block without dividing.
    """
    return right() / stride**2 if stride < -1 else None


@mistake("upsample")
def up_reverse_picks(x: Bounded, stride: int, scale: float) -> Result:
    """Takes the first pixel of each block where the stride is negative.

    Sum the whole block.
    """
    return _whole_blocks(x, -stride)[:, :, ::-stride, ::-stride] * scale if stride < -1 else None


@mistake("upsample")
def up_reverse_crops(right: Right, x: Bounded, stride: int) -> Result:
    """Crops the rows and columns that a negative stride leaves over.

    Read the front of the buffer as an image of the cropped size, as darknet does.
    """
    if stride > 0 or not any(length % stride for length in x.shape[2:]):
        return None
    return right(x=_whole_blocks(x, -stride))


@mistake("upsample_backward")
def up_gradient_picks(right: Right, delta: Bounded, stride: int) -> Result:
    """Passes back only the first delta of each block.

    Sum the deltas of all the copies of a pixel.
    """
    return right(delta=delta[:, :, ::stride, ::stride], stride=1) if stride > 1 else None


def _whole_blocks(x: Bounded, side: int) -> Bounded:
    return x[:, :, : x.shape[2] // side * side, : x.shape[3] // side * side]


def _reading(x: Bounded, stride: int, scale: float, source_of: Callable[[Array], Array]) -> Result:
    if stride < 2:
        return None
    rows, columns = (
        source_of(np.arange(length * stride)).astype(np.intp).clip(max=length - 1) for length in x.shape[2:]
    )
    if all(np.array_equal(index, np.arange(index.size) // stride) for index in (rows, columns)):
        return None
    return x[:, :, rows[:, None], columns] * scale
