"""The layers that change the plane's size: the pools and upsample."""

import math
from typing import Any

import numpy as np

from conformance.arrays import Array
from conformance.jobs.strength.alternatives.style import LOWEST, Style, onto, single
from conformance.jobs.strength.alternatives.windows import blur, count_windows, gather, scatter, table


def maxpool(
    style: Style,
    x: Array,
    *,
    size: int,
    padding: int,
    stride_x: int,
    stride_y: int,
    maxpool_depth: bool,
    out_channels: int,
    antialiasing: int,
    **_: Any,
) -> Array:
    """Separable: across, and then down."""
    if maxpool_depth:
        return np.stack(
            [np.fmax.reduce(x[:, first::out_channels], 1, initial=LOWEST) for first in range(out_channels)], 1
        )
    strides = (1, 1) if antialiasing else (stride_y, stride_x)
    for count, stride in zip(
        count_windows(x.shape[2:], size, strides, padding)[::-1], strides[::-1], strict=True
    ):
        starts = np.arange(count) * stride - padding // 2
        places = starts + np.arange(size)[:, None]
        cells = np.where((places >= 0) & (places < x.shape[3]), x.take(places, 3, mode="clip"), LOWEST)
        x = np.fmax.reduce(cells, 3, initial=LOWEST).mT
    return blur(style, x, antialiasing, (stride_y, stride_x))


def maxpool_backward(
    style: Style,
    x: Array,
    delta: Array,
    *,
    previous_delta: Array | None,
    stride: int,
    size: int,
    padding: int,
) -> Array:
    indices = table(x.shape, size, (stride, stride), padding // 2, delta.shape[2:])
    cells = np.fmax(gather(x, indices, -np.inf), -np.inf)
    winners = np.take_along_axis(indices[None], cells.argmax(2, keepdims=True), 2)[:, :, 0]
    return scatter(style, delta, np.where(cells.max(2) > -np.inf, winners, -1), x.shape, previous_delta)


def avgpool(style: Style, x: Array) -> Array:
    if style.regrouped:
        return style.mean(style.mean(x, (3,), x.shape[3]), (2,), x.shape[2])[..., None, None]
    return style.mean(x, (2, 3), math.prod(x.shape[2:]))[..., None, None]


def avgpool_backward(style: Style, x: Array, delta: Array, *, previous_delta: Array | None) -> Array:
    return onto(previous_delta, np.broadcast_to(style.divide(delta, math.prod(x.shape[2:])), x.shape).copy())


def local_avgpool(
    style: Style, x: Array, *, size: int, padding: int, stride_x: int, stride_y: int, **_: Any
) -> Array:
    strides = (stride_y, stride_x)
    indices = table(x.shape, size, strides, padding // 2, count_windows(x.shape[2:], size, strides, padding))
    return style.mean(gather(x, indices), (2,), single((indices[0] >= 0).sum(0)))


def upsample(style: Style, x: Array, *, stride: int, scale: float) -> Array:
    return _repeat(x * scale, stride) if stride > 0 else _sum_blocks(style, x, -stride, scale)


def upsample_backward(
    style: Style, x: Array, delta: Array, *, previous_delta: Array | None, stride: int, scale: float
) -> Array:
    if stride > 0:
        return _sum_blocks(style, delta, stride, scale, previous_delta)
    written = _repeat(delta * scale, -stride)
    return np.append(written, onto(previous_delta, np.zeros_like(x)).flat[written.size :]).reshape(x.shape)


def _repeat(x: Array, stride: int) -> Array:
    return np.kron(x, np.ones((stride, stride), x.dtype))


def _sum_blocks(style: Style, x: Array, stride: int, scale: float, start: Array | None = None) -> Array:
    shape = (*x.shape[:2], x.shape[2] // stride, stride, x.shape[3] // stride, stride)
    blocks = x.flat[: math.prod(shape)].reshape(shape)
    if style.scale_first:
        return style.dot(blocks, single(scale), (3, 5), start)
    return style.multiply_add(style.sum(blocks, (3, 5)), scale, 0 if start is None else start)
