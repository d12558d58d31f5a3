"""Convolutions and matrix products."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np

from conformance import bounds
from conformance.bounds import Bounded
from conformance.errors import InputError
from conformance.frameworks.torch.designs import products as designs
from conformance.frameworks.torch.ops import Counts, Sizes, check_shape, per_axis, plane_of, torch_op
from conformance.frameworks.torch.tensors import Dtype, Values, draw_like, draw_values, typed
from conformance.primitives.convolution import Convolution, per_channel, transposed_convolution
from conformance.primitives.windows import Axes, Windows, same_padding
from conformance.spec import Draw, Shape, Size
from conformance.spec.design import Design
from conformance.spec.draw import check_size

Padding = Counts | Literal["valid", "same"]


def convolution_windows(
    shape: Axes, kernel: Axes, stride: Sizes, padding: Padding, dilation: Sizes
) -> Windows:
    rank = len(kernel)
    plane = plane_of(shape, rank)
    strides, dilations = per_axis("stride", stride, rank), per_axis("dilation", dilation, rank)
    if padding == "same":
        if max(strides) > 1:
            raise InputError('padding="same" needs a stride of 1')
        return Windows.padded(
            plane, kernel, strides, dilations, *same_padding(plane, kernel, strides, dilations)
        )
    before = per_axis("padding", 0 if isinstance(padding, str) else padding, rank)
    return Windows.padded(plane, kernel, strides, dilations, before, before)


def _check_groups(groups: int, *counts: int) -> None:
    if any(count % groups for count in counts):
        raise InputError(f"cannot split {' and '.join(map(str, counts))} channels into {groups} groups")


def _batched(x: Bounded, weight: Bounded, rank: int) -> Bounded:
    plane_of(x.shape, rank)
    if len(weight.shape) != rank + 2:
        raise InputError(f"`weight` has {rank + 2} axes, not the shape {list(weight.shape)}")
    return x if len(x.shape) == rank + 2 else x[None]


def _biased(sums: Bounded, weight: Bounded, bias: Bounded | None, like: Bounded) -> Bounded:
    # A kernel may or may not multiply such a weight by the padding's zeros.
    sums = sums if np.isfinite(weight.value).all() else sums.unspecified(np.asarray(True))
    check_shape("bias", bias, sums.shape[1:2])
    result = sums if bias is None else sums + per_channel(bias, sums)
    return result if len(like.shape) == len(sums.shape) else result[0]


def _define_convolution(rank: int, design: Design) -> Callable[..., Bounded]:
    def draw_convolution(
        draw: Draw,
        *,
        shape: Shape,
        filters: Size = 2,
        kernel: Sizes = 3,
        biased: bool = False,
        values: Values = "normal",
        dtype: Dtype = "float32",
        stride: Sizes,
        padding: Padding,
        dilation: Sizes,
        groups: int,
    ) -> Mapping[str, Any]:
        windows = convolution_windows(shape, per_axis("kernel", kernel, rank), stride, padding, dilation)
        channels = shape[-rank - 1]
        _check_groups(groups, channels, filters)
        check_size([*shape[: -rank - 1], filters, *windows.counts])
        return typed(
            dtype,
            input=draw_values(draw, values, shape),
            weight=draw_like(draw, values, [filters, channels // groups, *windows.kernel]),
            bias=draw_like(draw, values, [filters]) if biased else None,
        )

    @torch_op(name=f"conv{rank}d", draw=draw_convolution, design=design)
    def convolution(
        input: Bounded,
        weight: Bounded,
        *,
        bias: Bounded | None = None,
        stride: Sizes = 1,
        padding: Padding = 0,
        dilation: Sizes = 1,
        groups: Size = 1,
    ) -> Bounded:
        """`weight` is [filters, channels / groups, *kernel]."""
        x = _batched(input, weight, rank)
        _check_groups(groups, x.shape[1], weight.shape[0])
        check_shape("weight", weight, (weight.shape[0], x.shape[1] // groups, *weight.shape[2:]))
        windows = convolution_windows(x.shape, weight.shape[2:], stride, padding, dilation)
        return _biased(Convolution(windows, groups).convolve(x, weight), weight, bias, input)

    return convolution


conv1d, conv2d, conv3d = map(_define_convolution, (1, 2, 3), (designs.CONV1D, designs.CONV2D, designs.CONV3D))


def _trims(stride: Sizes, padding: Counts, output_padding: Counts, dilation: Sizes) -> tuple[Axes, ...]:
    """The strides, the dilations, and what is trimmed before and after."""
    strides, dilations = per_axis("stride", stride, 2), per_axis("dilation", dilation, 2)
    before, extra = per_axis("padding", padding, 2), per_axis("output_padding", output_padding, 2)
    if any(more >= max(pair) for more, *pair in zip(extra, strides, dilations, strict=True)):
        raise InputError("`output_padding` must be less than the stride or the dilation")
    return strides, dilations, before, tuple(low - more for low, more in zip(before, extra, strict=True))


def _draw_transposed(
    draw: Draw,
    *,
    shape: Shape,
    filters: Size = 2,
    kernel: Sizes = 3,
    biased: bool = False,
    values: Values = "normal",
    dtype: Dtype = "float32",
    stride: Sizes,
    padding: Counts,
    output_padding: Counts,
    groups: int,
    dilation: Sizes,
) -> Mapping[str, Any]:
    sizes = per_axis("kernel", kernel, 2)
    axes = zip(plane_of(shape, 2), sizes, *_trims(stride, padding, output_padding, dilation), strict=True)
    plane = [
        (length - 1) * step + (size - 1) * gap + 1 - low - high for length, size, step, gap, low, high in axes
    ]
    if min(plane) < 1:
        raise InputError("the padding leaves nothing of the output")
    check_size([*shape[:-3], filters, *plane])
    _check_groups(groups, shape[-3], filters)
    return typed(
        dtype,
        input=draw_values(draw, values, shape),
        weight=draw_like(draw, values, [shape[-3], filters // groups, *sizes]),
        bias=draw_like(draw, values, [filters]) if biased else None,
    )


@torch_op(draw=_draw_transposed, design=designs.CONV_TRANSPOSE2D)
def conv_transpose2d(
    input: Bounded,
    weight: Bounded,
    *,
    bias: Bounded | None = None,
    stride: Sizes = 1,
    padding: Counts = 0,
    output_padding: Counts = 0,
    groups: Size = 1,
    dilation: Sizes = 1,
) -> Bounded:
    """`weight` is [channels, filters / groups, *kernel]."""
    x = _batched(input, weight, 2)
    _check_groups(groups, x.shape[1])
    check_shape("weight", weight, (x.shape[1], *weight.shape[1:]))
    strides, dilations, before, after = _trims(stride, padding, output_padding, dilation)
    sums = transposed_convolution(x, weight, strides, dilations, before, after, groups)
    return _biased(sums, weight, bias, input)


def _draw_linear(
    draw: Draw,
    *,
    shape: Shape,
    outputs: Size = 3,
    biased: bool = False,
    values: Values = "normal",
    dtype: Dtype = "float32",
) -> Mapping[str, Any]:
    if not shape:
        raise InputError("the input needs an axis")
    check_size([*shape[:-1], outputs])
    return typed(
        dtype,
        input=draw_values(draw, values, shape),
        weight=draw_like(draw, values, [outputs, shape[-1]]),
        bias=draw_like(draw, values, [outputs]) if biased else None,
    )


@torch_op(draw=_draw_linear, design=designs.LINEAR)
def linear(input: Bounded, weight: Bounded, *, bias: Bounded | None = None) -> Bounded:
    """`weight` is [outputs, inputs]."""
    if len(weight.shape) not in (1, 2):
        raise InputError(f"`weight` is [outputs, inputs], not of the shape {list(weight.shape)}")
    check_shape("weight", weight, (*weight.shape[:-1], *input.shape[-1:]))
    sums = matmul(input, weight.moved(lambda array: array.T))
    return sums if bias is None else sums + bias


def _draw_matmul(
    draw: Draw,
    *,
    shape: Shape,
    columns: Size | None = None,
    other_batch: Shape = (),
    values: Values = "normal",
    dtype: Dtype = "float32",
) -> Mapping[str, Any]:
    """Without `columns`, the second operand is a vector."""
    if not shape:
        raise InputError("the input needs an axis")
    check_size([*other_batch, *shape[-2:-1], columns or 1])
    other = [*other_batch, shape[-1], columns] if columns else shape[-1:]
    return typed(dtype, input=draw_values(draw, values, shape), other=draw_like(draw, values, other))


@torch_op(draw=_draw_matmul, design=designs.MATMUL)
def matmul(input: Bounded, other: Bounded) -> Bounded:
    if not (input.shape and other.shape) or input.shape[-1] != other.shape[-2:][0]:
        raise InputError(f"cannot multiply the shapes {list(input.shape)} and {list(other.shape)}")
    if len(other.shape) != 2 or len(input.shape) < 3 or not input.value.size:
        return bounds.matmul(input, other)
    # One large product is quicker than many small ones.
    return bounds.matmul(input.reshape(-1, other.shape[0]), other).reshape(*input.shape[:-1], other.shape[1])
