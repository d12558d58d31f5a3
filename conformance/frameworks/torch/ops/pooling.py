"""Pooling over two axes."""

from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta

from conformance.bounds import Bounded, Expected
from conformance.errors import InputError
from conformance.frameworks.torch.designs import spatial as designs
from conformance.frameworks.torch.ops import Counts, Sizes, per_axis, plane_of, torch_op
from conformance.frameworks.torch.tensors import Dtype, Values, draw_values, typed
from conformance.primitives import pooling
from conformance.primitives.windows import Axes, Windows
from conformance.spec import Count, Draw, Shape
from conformance.spec.draw import check_size

OutputSize = Count | Annotated[tuple[Count | None, ...], Meta(max_length=2)]  # None keeps that side


def pooling_windows(
    shape: Axes, kernel_size: Sizes, stride: Sizes | None, padding: Counts, dilation: Sizes, ceil_mode: bool
) -> Windows:
    kernel, before = per_axis("kernel_size", kernel_size, 2), per_axis("padding", padding, 2)
    if any(2 * pad > size for pad, size in zip(before, kernel, strict=True)):
        raise InputError("`padding` must be at most half of `kernel_size`")
    strides, dilations = per_axis("stride", stride or kernel, 2), per_axis("dilation", dilation, 2)
    return Windows.padded(plane_of(shape, 2), kernel, strides, dilations, before, before, ceil_mode)


def _draw(
    draw: Draw,
    *,
    shape: Shape,
    values: Values = "normal",
    dtype: Dtype = "float32",
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Counts,
    ceil_mode: bool,
) -> Mapping[str, Any]:
    pooling_windows(shape, kernel_size, stride, padding, 1, ceil_mode)
    return typed(dtype, input=draw_values(draw, values, shape))


def _draw_dilated(
    draw: Draw,
    *,
    shape: Shape,
    values: Values = "normal",
    dtype: Dtype = "float32",
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Counts,
    dilation: Sizes,
    ceil_mode: bool,
) -> Mapping[str, Any]:
    pooling_windows(shape, kernel_size, stride, padding, dilation, ceil_mode)
    return typed(dtype, input=draw_values(draw, values, shape))


@torch_op(draw=_draw_dilated, outputs=("output", "indices"), design=designs.MAX_POOL2D)
def max_pool2d(
    input: Bounded,
    *,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Counts = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> tuple[Bounded, Expected | None]:
    """`indices` are returned only under `return_indices`."""
    windows = pooling_windows(input.shape, kernel_size, stride, padding, dilation, ceil_mode)
    return pooling.max_pool(input, windows), pooling.max_pool_indices(
        input, windows
    ) if return_indices else None


@torch_op(draw=_draw, design=designs.AVG_POOL2D)
def avg_pool2d(
    input: Bounded,
    *,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Counts = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Bounded:
    """What overhangs the padding under `ceil_mode` never counts."""
    if divisor_override == 0:
        raise InputError("`divisor_override` must not be 0")
    windows = pooling_windows(input.shape, kernel_size, stride, padding, 1, ceil_mode)
    counts = pooling.cell_counts(windows, windows.before if count_include_pad else None)
    return pooling.average_pool(input, windows, divisor_override or counts)


def adaptive_counts(shape: Axes, output_size: OutputSize) -> Axes:
    plane = plane_of(shape, 2)
    sizes = output_size if isinstance(output_size, tuple) else (output_size,) * 2
    if len(sizes) != 2 or not all(plane):
        raise InputError(f"cannot pool a plane of {list(plane)} to {list(sizes)}")
    return tuple(length if size is None else size for size, length in zip(sizes, plane, strict=True))


def _draw_adaptive(
    draw: Draw, *, shape: Shape, values: Values = "normal", dtype: Dtype = "float32", output_size: OutputSize
) -> Mapping[str, Any]:
    check_size([*shape[:-2], *adaptive_counts(shape, output_size)])
    return typed(dtype, input=draw_values(draw, values, shape))


@torch_op(draw=_draw_adaptive, is_slack=True, design=designs.ADAPTIVE_AVG_POOL2D)
def adaptive_avg_pool2d(input: Bounded, *, output_size: OutputSize) -> Bounded:
    return pooling.adaptive_average_pool(input, adaptive_counts(input.shape, output_size))
