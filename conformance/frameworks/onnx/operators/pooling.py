"""Pooling."""

import math
from dataclasses import replace

import numpy as np

from conformance.bounds import Bounded, Expected, OneOf
from conformance.bounds.sums import average
from conformance.frameworks.onnx.operators.arithmetic import power
from conformance.frameworks.onnx.operators.definition import Ints, Site, Tensor, operator
from conformance.frameworks.onnx.operators.products import AutoPad, windows_of
from conformance.frameworks.onnx.operators.reductions import largest_along
from conformance.primitives import pooling


@operator("MaxPool")
def max_pool(
    x: Bounded,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    storage_order: int = 0,
    strides: Ints | None = None,
    site: Site,
) -> Bounded | tuple[Bounded, Expected]:
    plane = x.shape[2:]
    windows, _ = windows_of(plane, kernel_shape, auto_pad, pads, strides, dilations, ceil_mode)
    largest = pooling.max_pool(x, windows)
    largest = largest.unspecified(np.isneginf(largest.value))  # kernels start from the lowest finite number
    if len(site.outputs) == 1:
        return largest
    indices = pooling.max_pool_indices(x, windows)
    places = np.maximum(indices.value, 0).astype(np.intp)
    if storage_order:
        places = np.ravel_multi_index(np.unravel_index(places, plane), plane, order="F")
    starts = np.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * len(plane)) * math.prod(plane)
    return largest, replace(indices, value=(places + starts).astype(np.float64))


@operator("AveragePool")
def average_pool(
    x: Bounded,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Bounded | OneOf:
    windows, after = windows_of(x.shape[2:], kernel_shape, auto_pad, pads, strides, dilations, ceil_mode)
    counts = pooling.cell_counts(windows, after if count_include_pad else None)
    means = pooling.average_pool(x, windows, counts)
    if not count_include_pad or any(pads or ()) or (counts == windows.taps).all():
        return means
    # Under `ceil_mode` ONNX's own tests count the cells of a window that overhangs, and runtimes do not.
    return OneOf((means, pooling.average_pool(x, windows, windows.taps)))


@operator("LpPool")
def norm_pool(
    x: Bounded,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints | None = None,
    p: int = 2,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Bounded:
    windows, _ = windows_of(x.shape[2:], kernel_shape, auto_pad, pads, strides, dilations, ceil_mode)
    return power(pooling.average_pool(power(abs(x), x.lift(p)), windows, 1), x.lift(1 / p))


def _planes(x: Tensor) -> tuple[int, ...]:
    return tuple(range(2, len(x.shape)))


@operator("GlobalAveragePool")
def global_average_pool(x: Bounded) -> Bounded:
    return average(x, _planes(x))


@operator("GlobalMaxPool")
def global_max_pool(x: Tensor) -> Tensor:
    return largest_along(x, _planes(x))


@operator("GlobalLpPool")
def global_norm_pool(x: Bounded, *, p: int = 2) -> Bounded:
    return norm_pool(x, kernel_shape=x.shape[2:], p=p)
