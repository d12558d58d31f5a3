"""Mistakes in convolutions and matrix products."""

import math

import numpy as np

from conformance.bounds import Bounded
from conformance.frameworks.torch.ops import Counts, Sizes, per_axis
from conformance.frameworks.torch.ops.products import Padding
from conformance.judge.causes.catalogue import Result, Right, mistake
from conformance.primitives.padding import Mode, pad

_PLAIN = ("torch.conv1d", "torch.conv2d", "torch.conv3d")
_TRANSPOSED = "torch.conv_transpose2d"


@mistake(*_PLAIN, _TRANSPOSED)
def kernel_flipped(right: Right, weight: Bounded) -> Result:
    """Turns the kernel round, as a mathematician's convolution does.

    Keep the taps in their stored order.
    """
    axes = tuple(range(2, len(weight.shape)))
    return right(weight=weight.moved(lambda array: np.flip(array, axes)))


@mistake(*_PLAIN, _TRANSPOSED, "torch.linear")
def bias_left_out(right: Right, bias: Bounded | None) -> Result:
    """Does not add the bias.

    Add it once to each output.
    """
    return bias and right(bias=None)


@mistake(*_PLAIN)
def groups_read_the_first_channels(right: Right, input: Bounded, weight: Bounded, groups: int) -> Result:
    """Gives every group the first group's channels.

    Start group g at channel g · channels / groups.
    """
    axis, width = 1 - len(weight.shape), weight.shape[1]
    index = np.arange(width * groups) % width
    return right(input=input.moved(lambda array: array.take(index, axis))) if groups > 1 else None


def _padded_by_hand(
    right: Right, x: Bounded, widths: list[tuple[int, int]], mode: Mode = "constant"
) -> Result:
    return right(input=pad(x, [(0, 0)] * (len(x.shape) - len(widths)) + widths, mode), padding=0)


@mistake(*_PLAIN)
def same_pads_more_in_front(
    right: Right, input: Bounded, weight: Bounded, padding: Padding, dilation: Sizes
) -> Result:
    """Puts the odd cell of `padding="same"` before the input.

    Put it after.
    """
    if padding != "same":
        return None
    gaps = per_axis("dilation", dilation, len(weight.shape) - 2)
    totals = [(size - 1) * gap for size, gap in zip(weight.shape[2:], gaps, strict=True)]
    return _padded_by_hand(right, input, [(total - total // 2, total // 2) for total in totals])


@mistake(*_PLAIN)
def padding_repeats_the_edge(right: Right, input: Bounded, weight: Bounded, padding: Padding) -> Result:
    """Clamps a tap's index, so that the padding repeats the edge.

    Taps outside the input count as zero.
    """
    if isinstance(padding, str):
        return None
    before = per_axis("padding", padding, len(weight.shape) - 2)
    return _padded_by_hand(right, input, [(one, one) for one in before], "edge") if any(before) else None


@mistake(_TRANSPOSED)
def output_padding_is_zeros(right: Right, output_padding: Counts) -> Result:
    """Appends `output_padding` as zeros.

    It only trims less from the end: those outputs have taps and the bias like any other.
    """
    extra = per_axis("output_padding", output_padding, 2)
    if not any(extra):
        return None
    y = right(output_padding=0)
    return pad(y, [(0, 0)] * (len(y.shape) - 2) + [(0, more) for more in extra])


@mistake(_TRANSPOSED)
def transposed_weights_filters_first(right: Right, weight: Bounded, groups: int) -> Result:
    """Reads the weights as [filters, channels, …], as a convolution's are.

    A transposed convolution's are [channels, filters / groups, …].
    """
    channels, filters, *kernel = weight.shape
    misread = weight.reshape(groups, filters, channels // groups, math.prod(kernel)).transpose(0, 2, 1, 3)
    return right(weight=misread.reshape(*weight.shape))


@mistake("torch.linear")
def linear_weight_not_transposed(right: Right, weight: Bounded) -> Result:
    """Reads `weight` as [inputs, outputs].

    It is [outputs, inputs]: multiply by its transpose.
    """
    return right(weight=weight.reshape(*weight.shape[::-1]).moved(np.transpose))


@mistake("torch.matmul")
def batch_stride_ignored(right: Right, other: Bounded) -> Result:
    """Multiplies every matrix of the batch by the first of `other`.

    Step through `other` too, wherever its batch axis is longer than 1.
    """
    first = (slice(1),) * (len(other.shape) - 2)
    return (
        right(other=other.moved(lambda array: np.broadcast_to(array[first], array.shape))) if first else None
    )


@mistake("torch.linear", "torch.matmul")
def sum_drops_its_tail(right: Right, input: Bounded) -> Result:
    """Leaves out the terms after the last whole block of the inner axis.

    Mask the last block, or add a loop for the remainder.
    """
    length = input.shape[-1]
    is_read = np.arange(length) < length // 32 * 32
    return right(input=input.moved(lambda array: array * is_read)) if length > 32 and length % 32 else None
