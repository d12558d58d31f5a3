"""Darknet's maxpool. `padding` is the total over both sides."""

from dataclasses import replace

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.bounds import Bounded
from conformance.bounds.pieces import largest, where
from conformance.bounds.profile import SINGLE
from conformance.ops.draw import Draw, Pattern
from conformance.ops.gradients import onto, with_delta
from conformance.ops.spec import Count, Nchw, Size, derived, op
from conformance.ops.windows import Windows

_STRIDE = derived("stride", lambda stride: stride)
_SIZE_LESS_ONE = derived("size - 1", lambda size: size - 1)


def _draw(
    draw: Draw, *, shape: Nchw, values: Pattern = "normal", stride: int, size: int, padding: int
) -> dict[str, Array]:
    Windows(shape[2:], size, (stride, stride), padding).check(shape[0] * shape[1])
    return {"x": draw.values(values, shape)}


@op(draw=_draw, source="darknet")
def maxpool(
    x: Bounded, *, stride: Size = 1, size: Size = _STRIDE, padding: Count = _SIZE_LESS_ONE
) -> Bounded:
    cells = _cells(x, Windows(x.shape[2:], size, (stride, stride), padding))
    top = largest(cells, axis=(2, 3))
    if np.isnan(x.value).any():
        top = top.unspecified(_nan_follows(cells.value, top.value))
    # The search starts from the lowest float, which a window of padding and −inf never leaves.
    return where((top.value > -np.inf) | np.isinf(top.radius), top, -SINGLE.max)


@op(draw=with_delta(maxpool), source="darknet", outputs=("x_delta",))
def maxpool_backward(
    x: Bounded,
    delta: Bounded,
    *,
    previous_delta: Bounded | None = None,
    stride: Size = 1,
    size: Size = _STRIDE,
    padding: Count = _SIZE_LESS_ONE,
) -> Bounded:
    """Each window's delta goes to the first of its largest cells."""
    windows = Windows(x.shape[2:], size, (stride, stride), padding)
    cells = _cells(x, windows).reshape(*x.shape[:2], size * size, *windows.counts)
    top = largest(cells, axis=2, keepdims=True)
    wins = (cells.value == top.value) & (top.value > -np.inf)
    routed = where(wins & (wins.cumsum(axis=2) == 1), delta[:, :, None], 0.0)
    # Inputs that the profile rounds may swap places.
    contends = (cells.value + cells.radius >= top.value - top.radius) & (top.radius > 0)
    in_doubt = contends & (contends.sum(axis=2, keepdims=True) > 1)
    routed = routed.widened(in_doubt * (delta.magnitude + delta.radius)[:, :, None])
    routed = routed.reshape(*x.shape[:2], size, size, *windows.counts)
    return onto(previous_delta, routed.summed(windows.fold, windows.overlap))


def _nan_follows(cells: Floats, top: Floats) -> Mask:
    """darknet's source skips NaN, but as compiled (-Ofast) a NaN erases the maximum found before it."""
    scanned = cells.reshape(*top.shape[:2], -1, *top.shape[2:])
    order = np.arange(1, scanned.shape[2] + 1).reshape(-1, 1, 1)
    is_top = (scanned == top[:, :, None]) & (scanned > -np.inf)
    return np.asarray((order * np.isnan(scanned)).max(axis=2) > (order * is_top).max(axis=2))


def _cells(x: Bounded, windows: Windows) -> Bounded:
    return replace(x.moved(windows.unfold), value=windows.unfold(x.value, fill=-np.inf))
