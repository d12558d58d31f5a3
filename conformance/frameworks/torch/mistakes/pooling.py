"""Mistakes in pooling."""

import numpy as np

from conformance.bounds import Bounded, where
from conformance.frameworks.torch.ops import Counts, Sizes
from conformance.frameworks.torch.ops.pooling import OutputSize, adaptive_counts, pooling_windows
from conformance.judge.causes.catalogue import Result, Right, mistake
from conformance.primitives.pooling import average_between, cell_counts

_MAX, _AVERAGE, _ADAPTIVE = "torch.max_pool2d", "torch.avg_pool2d", "torch.adaptive_avg_pool2d"


@mistake(_MAX)
def max_pool_pads_with_zeros(
    right: Right,
    input: Bounded,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Counts,
    dilation: Sizes,
    ceil_mode: bool,
    return_indices: bool,
) -> Result:
    """Takes the padding for zeros, which win over negative values.

    Pad with −∞, or skip those taps.
    """
    windows = pooling_windows(input.shape, kernel_size, stride, padding, dilation, ceil_mode)
    y, _ = right()
    return (
        None
        if return_indices
        else where((cell_counts(windows) < windows.taps) & (y.value < 0), y.lift(0.0), y)
    )


@mistake(_MAX)
def max_pool_starts_from_zero(right: Right, return_indices: bool) -> Result:
    """Starts the search from 0, so no result is negative.

    Start from −∞.
    """
    y, _ = right()
    return None if return_indices else where(y.value < 0, y.lift(0.0), y)


@mistake(_MAX)
def max_pool_skips_nan(right: Right, input: Bounded, return_indices: bool) -> Result:
    """Passes over a NaN, as `fmax` does.

    In torch a NaN wins its window.
    """
    is_nan = np.isnan(input.value)
    return right(input=where(~is_nan, input, -np.inf)) if is_nan.any() and not return_indices else None


@mistake(_AVERAGE)
def average_leaves_padding_out(right: Right, count_include_pad: bool) -> Result:
    """Divides by the cells inside the input, as ONNX and TensorFlow do by default.

    Unless `count_include_pad` is off, the padding counts too.
    """
    return right(count_include_pad=False) if count_include_pad else None


@mistake(_AVERAGE)
def average_divides_by_the_kernel(right: Right, kernel_size: Sizes, divisor_override: int | None) -> Result:
    """Always divides by the kernel's area.

    What overhangs under `ceil_mode` never counts, and the padding only under `count_include_pad`.
    """
    area = int(np.prod(np.broadcast_to(kernel_size, 2)))
    return None if divisor_override else right(divisor_override=area)


@mistake(_ADAPTIVE)
def adaptive_windows_never_overlap(input: Bounded, output_size: OutputSize) -> Result:
    """Rounds each window's end down, so that it stops where the next starts.

    Round the end up.
    """
    edges = []
    for length, count in zip(input.shape[-2:], adaptive_counts(input.shape, output_size), strict=True):
        starts = np.arange(count + 1) * length // count
        edges.append((starts[:-1], np.maximum(starts[1:], starts[:-1] + 1)))
    return average_between(input, edges)


@mistake(_ADAPTIVE)
def adaptive_windows_all_alike(input: Bounded, output_size: OutputSize) -> Result:
    """Pools with one stride and one kernel, which is right only where the sizes divide.

    Window i of n runs from ⌊i·L / n⌋ to ⌈(i + 1)·L / n⌉.
    """
    edges = []
    for length, count in zip(input.shape[-2:], adaptive_counts(input.shape, output_size), strict=True):
        starts = np.arange(count) * (length // count)
        edges.append((starts, starts + length - starts[-1]))
    return average_between(input, edges)
