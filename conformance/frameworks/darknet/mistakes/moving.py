"""Mistakes in the layers that only move data: reorg, crop, dropout, empty and implicit."""

import numpy as np

from conformance.bounds import Bounded, where
from conformance.frameworks.darknet.ops.reorg import reorg, reorg3d
from conformance.judge.causes.catalogue import Result, Right, mistake

_REORGS = ("reorg", "reorg_backward")


@mistake("reorg")
def reorg_space_to_depth(x: Bounded, stride: int, reverse: bool, flatten: bool, extra: int) -> Result:
    """Computes reorg as TensorFlow's space_to_depth.

    Read the buffer as [C / stride^2, H * stride, W * stride] first, as darknet does.
    """
    return None if stride == 1 or reverse or flatten or extra else reorg3d(x, stride=stride)


@mistake("reorg", "reorg3d")
def reorg_pixel_unshuffle(
    x: Bounded, stride: int, reverse: bool, flatten: bool = False, extra: int = 0
) -> Result:
    """Computes reorg as torch's pixel_unshuffle, which keeps each channel's cells together.

    Make the place within the block the outermost index, and the channel the next.
    """
    if stride == 1 or reverse or flatten or extra:
        return None
    batch, channels, height, width = x.shape
    blocks = x.reshape(batch, channels, height // stride, stride, width // stride, stride)
    return blocks.transpose(0, 1, 3, 5, 2, 4).reshape(batch, -1, height // stride, width // stride)


@mistake("reorg3d")
def reorg3d_as_reorg(x: Bounded, stride: int, reverse: bool) -> Result:
    """Gives [reorg3d] the permutation of [reorg].

    Use space-to-depth for it.
    """
    return reorg(x, stride=stride, reverse=reverse) if stride > 1 and not x.shape[1] % stride**2 else None


@mistake("reorg", "reorg3d")
def reorg_reverse_ignored(right: Right, x: Bounded, stride: int, reverse: bool) -> Result:
    """Ignores `reverse`.

    Under it, trade channels for a larger plane.
    """
    return right(reverse=False) if reverse and not (x.shape[2] % stride or x.shape[3] % stride) else None


@mistake(*_REORGS)
def reorg_flatten_ignored(right: Right, x: Bounded, stride: int, flatten: bool) -> Result:
    """Ignores `flatten`.

    Under it, only transpose each item from [C, H * W] to [H * W, C].
    """
    return right(flatten=False) if flatten and not x.shape[1] % stride**2 else None


@mistake("reorg")
def reorg_extra_ignored(right: Right, x: Bounded, stride: int, extra: int) -> Result:
    """Ignores `extra`.

    Under it, copy each item as it is, and append that many zeros.
    """
    fits = not (x.shape[1] % stride**2 or x.shape[2] % stride or x.shape[3] % stride)
    return right(extra=0) if extra and fits else None


@mistake("reorg_backward")
def reorg_gradient_not_inverted(right: Right, reverse: bool, extra: int) -> Result:
    """Applies the forward permutation to the delta.

    Apply its inverse.
    """
    return None if extra else right(reverse=not reverse)


@mistake("crop")
def crop_top_left(right: Right, x: Bounded, crop_height: int, crop_width: int) -> Result:
    """Crops from the top left corner.

    Crop the middle.
    """
    return right(x=x[:, :, :crop_height, :crop_width])


@mistake("crop")
def crop_halves_apart(right: Right, x: Bounded, crop_height: int, crop_width: int) -> Result:
    """Starts the crop at h / 2 - crop_height / 2, which can be one pixel later.

    Start at (h - crop_height) / 2, and likewise across.
    """
    top, left = x.shape[2] // 2 - crop_height // 2, x.shape[3] // 2 - crop_width // 2
    return right(x=x[:, :, top : top + crop_height, left : left + crop_width])


@mistake("crop")
def crop_unadjusted(right: Right, noadjust: bool) -> Result:
    """Only crops, and leaves the values as they are.

    Unless `noadjust` is set, return 2x - 1.
    """
    return None if noadjust else right(noadjust=True)


@mistake("dropout")
def dropout_scales_down(x: Bounded, probability: float) -> Result:
    """Multiplies by 1 - probability at inference, as the original dropout does.

    Pass the input on: darknet rescales in training.
    """
    return x * (1 - x.lift(probability))


@mistake("dropout")
def dropout_scales_up(x: Bounded, probability: float) -> Result:
    """Keeps training's factor 1 / (1 - probability) at inference.

    Pass the input on.
    """
    return x / (1 - x.lift(probability))


@mistake("empty")
def empty_gives_zeros(x: Bounded) -> Result:
    """Computes nothing for [empty], and leaves its output at 0.

    Pass the input on.
    """
    return x.lift(np.zeros(x.shape))


@mistake("implicit")
def implicit_first_item(right: Right, x: Bounded) -> Result:
    """Writes the weights for the first item of the batch only.

    Repeat them for every item.
    """
    return where(np.arange(x.shape[0]).reshape(-1, 1, 1, 1) == 0, right(), 0.0) if x.shape[0] > 1 else None
