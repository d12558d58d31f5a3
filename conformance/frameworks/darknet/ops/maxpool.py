"""Darknet's maxpool. `padding` is the total over both sides."""

from dataclasses import replace

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.bounds import Bounded, largest, where
from conformance.bounds.profile import SINGLE
from conformance.errors import InputError
from conformance.frameworks.darknet.arithmetic.blur import Antialiasing, blur, blur_windows
from conformance.frameworks.darknet.arithmetic.gradients import onto
from conformance.frameworks.darknet.arithmetic.windows import square_windows
from conformance.frameworks.darknet.designs.spatial import MAXPOOL, MAXPOOL_BACKWARD
from conformance.frameworks.darknet.ops import darknet_op
from conformance.primitives.pooling import window_cells
from conformance.spec import Count, Draw, Nchw, Pattern, Size, companion, derived

STRIDE = derived("stride", lambda stride: stride)
SIZE_LESS_ONE = derived("size - 1", lambda size: size - 1)


def _draw(
    draw: Draw,
    *,
    shape: Nchw,
    values: Pattern = "normal",
    size: int,
    padding: int,
    stride_x: int,
    stride_y: int,
    maxpool_depth: bool,
    out_channels: int,
    antialiasing: int,
) -> dict[str, Array]:
    planes, strides = shape[0] * shape[1], (stride_y, stride_x)
    if maxpool_depth and antialiasing:
        raise InputError("maxpool_depth skips the blur that antialiasing asks for")
    if maxpool_depth:
        square_windows(shape[2:], 1, (1, 1), 0).check(shape[0] * out_channels)
    else:
        windows = square_windows(shape[2:], size, (1, 1) if antialiasing else strides, padding)
        windows.check(planes)
        if antialiasing:
            blur_windows(windows.counts, antialiasing, strides).check(planes)
    return {"x": draw.values(values, shape)}


def _draw_backward(
    draw: Draw,
    *,
    shape: Nchw,
    values: Pattern = "normal",
    gradients: Pattern | None = None,
    onto: bool = False,
    stride: int,
    size: int,
    padding: int,
) -> dict[str, Array]:
    windows = square_windows(shape[2:], size, (stride, stride), padding)
    windows.check(shape[0] * shape[1])
    gradients = gradients or companion(values)
    x, delta = draw.values(values, shape), draw.values(gradients, shape[:2] + windows.counts)
    earlier = {"previous_delta": draw.values(gradients, shape)} if onto else {}
    return {"x": x, "delta": delta, **earlier}


@darknet_op(draw=_draw, unspecified="where a NaN follows the maximum in a window", design=MAXPOOL)
def maxpool(
    x: Bounded,
    *,
    stride: Size = 1,
    size: Size = STRIDE,
    padding: Count = SIZE_LESS_ONE,
    stride_x: Size = STRIDE,
    stride_y: Size = STRIDE,
    maxpool_depth: bool = False,
    out_channels: Size = 1,
    antialiasing: Antialiasing = 0,
) -> Bounded:
    """Under `maxpool_depth`, output g is the maximum over the channels g, g + `out_channels`, and so on."""
    if maxpool_depth:
        return _search(_channel_groups(x, out_channels))
    strides = (stride_y, stride_x)
    windows = square_windows(x.shape[2:], size, (1, 1) if antialiasing else strides, padding)
    return blur(_search(window_cells(x, windows)), antialiasing, strides)


@darknet_op(
    draw=_draw_backward,
    outputs=("x_delta",),
    unspecified="in a window that holds both a NaN and a number",
    design=MAXPOOL_BACKWARD,
)
def maxpool_backward(
    x: Bounded,
    delta: Bounded,
    *,
    previous_delta: Bounded | None = None,
    stride: Size = 1,
    size: Size = STRIDE,
    padding: Count = SIZE_LESS_ONE,
) -> Bounded:
    """Each window's delta goes to the first of its largest cells."""
    windows = square_windows(x.shape[2:], size, (stride, stride), padding)
    cells = window_cells(x, windows).reshape(*x.shape[:2], size * size, *windows.counts)
    top = largest(cells, axis=2, keepdims=True)
    wins = (cells.value == top.value) & (top.value > -np.inf)
    routed = where(wins & (wins.cumsum(axis=2) == 1), delta[:, :, None], 0.0)
    # Inputs that the profile rounds may swap places.
    contends = (cells.value + cells.radius >= top.value - top.radius) & (top.radius > 0)
    in_doubt = contends & (contends.sum(axis=2, keepdims=True) > 1)
    routed = routed.widened(in_doubt * (delta.magnitude + delta.radius)[:, :, None])
    # As compiled, darknet loses track of the winner in a window that holds a NaN.
    is_lost = np.isnan(cells.value).any(axis=2, keepdims=True) & (top.value > -np.inf)
    routed = routed.unspecified(np.broadcast_to(is_lost, routed.shape))
    routed = routed.reshape(*x.shape[:2], size, size, *windows.counts)
    return onto(previous_delta, routed.summed(windows.fold, windows.overlap))


def _search(cells: Bounded) -> Bounded:
    """The largest of each window, from cells in `Windows.unfold`'s layout."""
    top = largest(cells, axis=(2, 3))
    if np.isnan(cells.value).any():
        top = top.unspecified(_nan_follows(cells.value, top.value))
    # The search starts from the lowest float, which a window of padding and −inf never leaves.
    return where((top.value > -np.inf) | np.isinf(top.radius), top, -SINGLE.max)


def _nan_follows(cells: Floats, top: Floats) -> Mask:
    """darknet's source skips NaN, but as compiled (-Ofast) a NaN erases the maximum found before it."""
    scanned = cells.reshape(*top.shape[:2], -1, *top.shape[2:])
    order = np.arange(1, scanned.shape[2] + 1).reshape(-1, 1, 1)
    is_top = (scanned == top[:, :, None]) & (scanned > -np.inf)
    return np.asarray((order * np.isnan(scanned)).max(axis=2) > (order * is_top).max(axis=2))


def _channel_groups(x: Bounded, groups: int) -> Bounded:
    batch, channels, height, width = x.shape

    def regroup(array: Floats, fill: float = 0.0) -> Floats:
        padded = np.pad(array, ((0, 0), (0, -channels % groups), (0, 0), (0, 0)), constant_values=fill)
        return padded.reshape(batch, -1, groups, 1, height, width).swapaxes(1, 2)

    return replace(x.moved(regroup), value=regroup(x.value, fill=-np.inf))
