"""Faults of optimised kernels for the convolution and the connected layer: tails, seams and shortcuts."""

from collections.abc import Callable

import numpy as np

from conformance.arrays import Array, Mask
from conformance.bounds import Bounded, OneOf, concatenate, where
from conformance.frameworks.darknet.mistakes.planes import each, padded
from conformance.judge.causes.catalogue import Result, Right, mistake
from conformance.spec import Call

_PRODUCTS = ("convolutional", "connected")
_LANES = 8
_TILE = 32
_BLOCK = 256
_OFFSETS = 1 << 16


@mistake(*_PRODUCTS)
def kernel_sum_tail(right: Right, call: Call, weights: Bounded) -> Result:
    """Sums in vectors of 8 where there are that many terms, and drops those that are left over.

    Add a scalar loop, or a masked load, for the tail.
    """
    return _summing(
        right, call, weights, lambda term, count: (term < count - count % _LANES) | (count < _LANES)
    )


@mistake(*_PRODUCTS)
def kernel_last_term(right: Right, call: Call, weights: Bounded) -> Result:
    """Drops the last term of a sum of more than 256, which its blocked loop handles.

    Check the end of the last block: it is off by one.
    """
    return _summing(right, call, weights, lambda term, count: (term < count - 1) | (count <= _BLOCK))


@mistake(*_PRODUCTS)
def kernel_last_block(right: Right, call: Call, weights: Bounded) -> Result:
    """Sums in blocks of 256 terms, and lets each block overwrite the one before.

    Clear the accumulator once, before the first block.
    """
    return _summing(right, call, weights, lambda term, count: term >= (count - 1) // _BLOCK * _BLOCK)


@mistake(*_PRODUCTS)
def kernel_filter_tail(right: Right, weights: Bounded) -> Result:
    """Computes 8 filters at a time where there are that many, and leaves 0 for the rest.

    Round the number of blocks up, and guard the last one.
    """
    return _without_tail(right(), 1) if _has_tail(weights.shape[0]) else None


@mistake("convolutional")
def kernel_column_tail(right: Right, x: Bounded) -> Result:
    """Computes 8 columns at a time where there are that many, and leaves 0 in the rest.

    Finish each row with a scalar loop or a masked store.
    """
    return _without_tail(right(), 3) if x.shape[3] > _LANES else None


@mistake("connected")
def kernel_batch_tail(right: Right, x: Bounded) -> Result:
    """Computes 8 items at a time where there are that many, and leaves 0 for the rest.

    Round the number of blocks up, and guard the last one.
    """
    return _without_tail(right(), 0) if _has_tail(x.shape[0]) else None


@mistake("convolutional")
def kernel_tile_seam(right: Right, call: Call, x: Bounded, stride_x: int) -> Result:
    """Pads each tile of 32 columns with zeros, in place of its neighbours' columns.

    Load a halo of size / 2 columns on both sides of a tile.
    """
    step = _TILE * stride_x
    if x.shape[3] <= step or not _is_padded_3x3(call):
        return None
    tiles = [right(x=x[..., start : start + step]) for start in range(0, x.shape[3], step)]
    return concatenate([tile.hull() if isinstance(tile, OneOf) else tile for tile in tiles], 3)


@mistake("convolutional")
def kernel_input_offset_16_bits(right: Right, x: Bounded) -> Result:
    """Holds offsets into the input in 16 bits, which wrap after 65,536 values.

    Use 32 or 64 bits.
    """
    return right(x=_wrapped(x)) if x.value.size > _OFFSETS else None


@mistake(*_PRODUCTS)
def kernel_weight_offset_16_bits(right: Right, weights: Bounded) -> Result:
    """Holds offsets into the weights in 16 bits, which wrap after 65,536 values.

    Use 32 or 64 bits.
    """
    return right(weights=_wrapped(weights)) if weights.value.size > _OFFSETS else None


@mistake("convolutional")
def kernel_pointwise_unpadded(right: Right, weights: Bounded, padding: int) -> Result:
    """Takes a shortcut for a 1x1 kernel that ignores `padding`.

    Take it only without padding.
    """
    return right(padding=0) if padding and weights.shape[-1] == 1 else None


@mistake("convolutional")
def kernel_depthwise_one_row(right: Right, call: Call, x: Bounded, groups: int) -> Result:
    """Assumes a second row in a depthwise 3x3 convolution, and so reads the next plane.

    Give a plane of one row zeros both above and below.
    """
    if x.shape[2] > 1 or not 1 < groups == x.shape[1] or not _is_padded_3x3(call):
        return None
    beyond = np.arange(x.shape[0] * groups).reshape(-1, groups, 1, 1) == x.shape[0] * groups - 1
    below = x.moved(lambda array: np.roll(array, -x.shape[3])).unspecified(beyond)
    return right(x=padded(concatenate([x, below], 2), [(1, 0), (1, 1)]), padding=0)


@mistake("convolutional")
def kernel_padding_multiplied(right: Right, call: Call, x: Bounded) -> Result:
    """Reads the nearest row for one outside the image and weighs it by 0, so an infinity gives NaN.

    Skip such rows, or select 0 for them.
    """
    if np.isfinite(x.value).all() or not _is_padded_3x3(call):
        return None
    rows = concatenate([x[:, :, :1] * 0.0, x, x[:, :, -1:] * 0.0], 2)
    return right(x=padded(rows, [(0, 0), (1, 1)]), padding=0)


def _summing(right: Right, call: Call, weights: Bounded, is_summed: Callable[[Array, int], Mask]) -> Result:
    """A weight of 0 stands for a dropped term, which it is not beside an infinity or under `xnor`."""
    count = weights.value[0].size
    kept = is_summed(np.arange(count), count).reshape(weights.shape[1:])
    if kept.all() or call.keywords.get("xnor") or not np.isfinite(call.inputs[0]).all():
        return None
    return right(weights=where(kept, weights, 0.0))


def _has_tail(length: int) -> bool:
    return length > _LANES and length % _LANES > 0


def _without_tail(result: Bounded | OneOf, axis: int) -> Bounded | OneOf:
    def cut(y: Bounded) -> Bounded:
        length = y.shape[axis]
        written = np.arange(length) < (length - length % _LANES or length)
        return where(written.reshape(-1, *[1] * (3 - axis)), y, 0.0)

    return each(result, cut)


def _wrapped(tensor: Bounded) -> Bounded:
    return tensor.reshape(-1)[np.arange(tensor.value.size) % _OFFSETS].reshape(*tensor.shape)


def _is_padded_3x3(call: Call) -> bool:
    options = call.keywords
    is_plain = not (options["xnor"] or options["antialiasing"] or options["train"])
    return is_plain and (call.inputs[1].shape[-1], options["padding"], options["dilation"]) == (3, 1, 1)
