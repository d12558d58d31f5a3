"""Mistakes in darknet's maxpool, whose `padding` is the total over both sides."""

import numpy as np

from conformance.bounds import Bounded
from conformance.bounds.pieces import kink, where
from conformance.bounds.profile import HALF, SINGLE
from conformance.frameworks.darknet.arithmetic.blur import blur
from conformance.frameworks.darknet.arithmetic.gradients import onto
from conformance.frameworks.darknet.arithmetic.windows import square_windows
from conformance.frameworks.darknet.mistakes.planes import padded, same_margins
from conformance.judge.causes.catalogue import Result, Right, mistake
from conformance.primitives.windows import Windows


@mistake("maxpool")
def pool_zero_pad(right: Right, x: Bounded, padding: int, maxpool_depth: bool) -> Result:
    """Pads with 0, which beats negative values at the border.

    Pad with the lowest float, or skip the cells outside the image.
    """
    if not padding or maxpool_depth:
        return None
    return right(x=padded(x, [(padding // 2, padding - padding // 2)] * 2), padding=0)


@mistake("maxpool", "local_avgpool")
def pool_pad_per_side(right: Right, padding: int, maxpool_depth: bool = False) -> Result:
    """Applies `padding` to each side.

    Take it as the total: padding / 2 before the image, and the rest after it.
    """
    return right(padding=2 * padding) if padding and not maxpool_depth else None


@mistake("maxpool")
def pool_pad_symmetric(right: Right, x: Bounded, size: int, padding: int, maxpool_depth: bool) -> Result:
    """Pads both sides by padding / 2, and so loses the odd cell.

    Put the odd cell after the last row and column.
    """
    fits = min(x.shape[2:]) + padding - 1 > size
    return right(padding=padding - 1) if padding % 2 and fits and not maxpool_depth else None


@mistake("maxpool")
def pool_pad_leading(right: Right, x: Bounded, padding: int, maxpool_depth: bool) -> Result:
    """Puts the odd cell of padding before the image.

    Put it after the last row and column.
    """
    if not padding % 2 or maxpool_depth:
        return None
    return right(x=padded(x, [(1, 0)] * 2, -np.inf), padding=padding - 1)


@mistake("maxpool")
def pool_same_offset(
    right: Right, x: Bounded, size: int, padding: int, stride_x: int, stride_y: int, antialiasing: int
) -> Result:
    """Places the windows as TensorFlow's SAME does, which pads less at the start.

    Start the first window at -padding / 2, whatever the image's size.
    """
    margins = same_margins(x.shape[2:], size, (stride_y, stride_x))
    if padding != size - 1 or antialiasing or all(before == padding // 2 for before, _ in margins):
        return None
    return right(x=padded(x, margins, -np.inf), padding=0)


@mistake("maxpool")
def pool_window_fixed(right: Right, size: int, stride_x: int, stride_y: int) -> Result:
    """Uses tiny YOLO's window of 2 whenever the stride is 1.

    Use `size`: spatial pyramid pooling has windows of 5, 9 and 13 at stride 1.
    """
    return right(size=2, padding=1) if stride_x == stride_y == 1 and size > 2 else None


@mistake("maxpool")
def pool_nan_spreads(right: Right, x: Bounded, antialiasing: int) -> Result:
    """Returns NaN for a window that holds one.

    Keep a value only if it is greater than the maximum so far, which skips NaN.
    """
    is_nan = np.isnan(x.value)
    if antialiasing or not is_nan.any():
        return None
    return where(right(x=x.like(is_nan)).value <= 0, right(), np.nan)


@mistake("maxpool")
def pool_starts_at_zero(right: Right, stride_x: int, stride_y: int, antialiasing: int) -> Result:
    """Starts the search for the maximum at 0 or FLT_MIN, so no result is negative.

    Start at -FLT_MAX.
    """
    return _starting_at(SINGLE.min_normal, right, (stride_y, stride_x), antialiasing, SINGLE.min_normal)


@mistake("maxpool")
def pool_half_sentinel(right: Right, stride_x: int, stride_y: int, antialiasing: int) -> Result:
    """Starts the search for the maximum at -65504, the lowest float16.

    Start at -FLT_MAX.
    """
    return _starting_at(-HALF.max, right, (stride_y, stride_x), antialiasing)


@mistake("maxpool")
def pool_small_sentinel(right: Right, stride_x: int, stride_y: int, antialiasing: int) -> Result:
    """Starts the search for the maximum at -1e30, which is not the lowest float.

    Start at -FLT_MAX.
    """
    return _starting_at(-1e30, right, (stride_y, stride_x), antialiasing)


@mistake("maxpool")
def pool_starts_at_infinity(right: Right, antialiasing: int) -> Result:
    """Pads with -inf or starts the search there, which shows where a window holds no larger value.

    Start at -FLT_MAX, as darknet does.
    """
    top = right()
    is_empty = top.value == -SINGLE.max
    return where(~is_empty, top, -np.inf) if is_empty.any() and not antialiasing else None


@mistake("maxpool")
def pool_empty_window_zero(right: Right, x: Bounded, size: int, padding: int) -> Result:
    """Gives 0 for a window that holds nothing but padding.

    Give -FLT_MAX, where darknet's search starts.
    """
    if padding - padding // 2 < size:
        return None
    return where(right(x=x.like(np.ones(x.shape))).value > 0, right(), 0.0)


@mistake("maxpool")
def pool_last_window_dropped(
    right: Right, x: Bounded, size: int, padding: int, stride_x: int, stride_y: int
) -> Result:
    """Drops a last row or column of windows that start in the padding, as Caffe and OpenCV do.

    Keep all (length + padding - size) / stride + 1 windows.
    """
    windows = square_windows(x.shape[2:], size, (stride_y, stride_x), padding)
    rows, columns = (
        count - ((count - 1) * stride - padding // 2 >= length)
        for count, stride, length in zip(windows.counts, windows.strides, windows.plane, strict=True)
    )
    return right()[:, :, :rows, :columns] if (rows, columns) != windows.counts else None


@mistake("maxpool")
def pool_depth_ignored(right: Right, maxpool_depth: bool) -> Result:
    """Ignores `maxpool_depth`, and pools the plane.

    Take each pixel's maximum over the channels g, g + out_channels, and so on.
    """
    return right(maxpool_depth=False) if maxpool_depth else None


@mistake("maxpool")
def pool_depth_neighbours(right: Right, x: Bounded, maxpool_depth: bool, out_channels: int) -> Result:
    """Pools neighbouring channels under `maxpool_depth`.

    Take the channels g, g + out_channels, and so on, for output g.
    """
    if not maxpool_depth or out_channels == 1 or x.shape[1] % out_channels:
        return None
    return right(x=x[:, np.arange(x.shape[1]).reshape(out_channels, -1).T.ravel()])


@mistake("maxpool_backward")
def pool_gradient_last_tie(
    x: Bounded, delta: Bounded, previous_delta: Bounded | None, stride: int, size: int, padding: int
) -> Result:
    """Sends a window's delta to the last of its largest cells.

    Compare with > instead of >=, so that the first one wins.
    """
    windows = square_windows(x.shape[2:], size, (stride, stride), padding)
    return onto(previous_delta, _routed(x, delta, windows, last_only=True))


@mistake("maxpool_backward")
def pool_gradient_every_tie(
    x: Bounded, delta: Bounded, previous_delta: Bounded | None, stride: int, size: int, padding: int
) -> Result:
    """Sends a window's delta to every cell that equals the maximum.

    Remember the index of the first largest cell, and send the delta there alone.
    """
    windows = square_windows(x.shape[2:], size, (stride, stride), padding)
    return onto(previous_delta, _routed(x, delta, windows, last_only=False))


def _starting_at(
    start: float, right: Right, strides: tuple[int, int], antialiasing: int, doubt: float = 0.0
) -> Bounded | None:
    top = right(antialiasing=0, stride_x=1, stride_y=1) if antialiasing else right()
    if (top.value >= start).all():
        return None
    return blur(kink(top, start, top, top.lift(start).widened(doubt)), antialiasing, strides)


def _routed(x: Bounded, delta: Bounded, windows: Windows, *, last_only: bool) -> Bounded:
    cells = windows.unfold(x.value, -np.inf)
    flat = cells.reshape(*x.shape[:2], -1, *windows.counts)
    wins = flat == flat.max(axis=2, keepdims=True)
    if last_only:
        wins &= wins.cumsum(axis=2) == wins.sum(axis=2, keepdims=True)
    return where(wins, delta[:, :, None], 0.0).reshape(*cells.shape).summed(windows.fold, windows.overlap)
