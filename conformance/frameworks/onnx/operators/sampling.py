"""Resizing, and sampling at a grid."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded, Expected, OneOf, where
from conformance.bounds.profile import SINGLE
from conformance.frameworks.onnx.operators.definition import Ints, Site, checked, operator
from conformance.frameworks.torch.ops import grid_sample as torch_ops
from conformance.graph.nodes import NoReference
from conformance.primitives.grid_sample.coordinates import Mode, Padding
from conformance.primitives.resampling import Filter, Rounding, Samples, nearest, resample

Coordinates = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]
Policy = Literal["stretch", "not_larger", "not_smaller"]
_WITH_REGION = 11  # before this opset Resize is Upsample
_GRID_MODES: dict[str, Mode] = {"linear": "bilinear", "cubic": "bicubic", "nearest": "nearest"}


@operator("Upsample")
def upsample(
    x: Bounded, scales: Array, *, mode: Literal["nearest", "linear"] = "nearest", site: Site
) -> Bounded | OneOf:
    if mode == "nearest" and scales.min() < 1:
        raise NoReference("before opset 11 nothing says which element is the nearest when it shrinks")
    later = replace(site, opset=_WITH_REGION)
    return resize(
        x,
        None,
        scales,
        mode=mode,
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
        site=later,
    )


@operator("Resize")
def resize(
    x: Bounded,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
    *,
    antialias: int = 0,
    axes: Ints | None = None,
    coordinate_transformation_mode: Coordinates = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: Policy = "stretch",
    mode: Literal["nearest", "linear", "cubic"] = "nearest",
    nearest_mode: Rounding = "round_prefer_floor",
    site: Site,
) -> Bounded | OneOf:
    if site.opset < _WITH_REGION and roi is not None and mode != "cubic":
        return upsample(x, roi, mode=mode, site=site)
    chosen = [range(len(x.shape))[axis] for axis in axes or range(len(x.shape))]
    lengths = [x.shape[axis] for axis in chosen]
    counts, factors = _sizes(lengths, scales, sizes, keep_aspect_ratio_policy)
    checked([dict(zip(chosen, counts, strict=True)).get(axis, size) for axis, size in enumerate(x.shape)])
    is_cropped = coordinate_transformation_mode == "tf_crop_and_resize"
    regions = roi.reshape(2, -1).T.tolist() if is_cropped and roi is not None else [(0, 1)] * len(chosen)
    samples, stretches = {}, {}
    for axis, length, count, factor, region in zip(chosen, lengths, counts, factors, regions, strict=True):
        one = _samples(coordinate_transformation_mode, length, count, factor, region)
        if (one.count, one.start, one.step) != (length, 0, 1) and (count, length) != (1, 1):
            # The scales are float32 whatever the data's type, and so kernels keep positions in that.
            samples[axis] = replace(one, coordinates=SINGLE)
            stretches[axis] = max(1 / factor, 1) if antialias else 1
    if mode == "nearest":
        result = nearest(x, samples, nearest_mode)
    else:
        kernel = Filter(cubic_coeff_a if mode == "cubic" else None, 1, bool(exclude_outside))
        filters = {axis: (one, replace(kernel, stretch=stretches[axis])) for axis, one in samples.items()}
        result = OneOf((resample(x, filters) if filters else x,))
    for axis, one in samples.items() if is_cropped else ():
        result = _extrapolated(result, one, axis, x.shape[axis], extrapolation_value)
    return result


def _sizes(
    lengths: Ints, scales: Array | None, sizes: Array | None, policy: Policy
) -> tuple[list[int], list[float]]:
    if sizes is None or not sizes.size:
        if scales is None:
            raise ValueError("it has neither scales nor sizes")
        # The product is a float32, by which 10 · 0.7 is 7.
        return (np.float32(lengths) * scales.astype(np.float32)).astype(np.int64).tolist(), scales.tolist()  # type: ignore[arg-type]
    factors = [count / length for count, length in zip(sizes.tolist(), lengths, strict=True)]
    if policy == "stretch":
        return sizes.tolist(), factors
    factor = min(factors) if policy == "not_larger" else max(factors)
    return [math.floor(length * factor + 0.5) for length in lengths], [factor] * len(lengths)


def _samples(mode: Coordinates, length: int, count: int, factor: float, region: Sequence[float]) -> Samples:
    if mode == "tf_half_pixel_for_nn":
        return Samples(count, 0.5 / factor, 1 / factor) if factor != 1 else Samples(count, 0, 1)
    if mode != "tf_crop_and_resize":
        return Samples.aligned(mode, length, count, factor)
    first, last = (one * (length - 1) for one in region)
    if count == 1:
        return Samples(1, (first + last) / 2, 0, reach=abs(first) + abs(last))
    return Samples(count, first, (last - first) / (count - 1), reach=abs(first))


def _extrapolated(result: OneOf, samples: Samples, axis: int, length: int, fill: float) -> OneOf:
    first = result.options[0]
    positions, error = (
        one.reshape(-1, *[1] * (len(first.shape) - 1 - axis))
        for one in (samples.positions, samples.error(first.profile))
    )
    beyond = np.maximum(-positions, positions - (length - 1))
    sides = [beyond <= 0, (beyond <= 0) ^ ((np.abs(beyond) <= error) & (positions != 0))]
    kept = sides[: 1 if np.array_equal(sides[0], sides[1]) else 2]
    return OneOf(tuple(where(inside, option, fill) for inside in kept for option in result.options))


@operator("GridSample")
def grid_sample(
    x: Bounded,
    grid: Bounded,
    *,
    align_corners: int = 0,
    mode: Literal["linear", "bilinear", "nearest", "cubic", "bicubic"] = "linear",
    padding_mode: Padding = "zeros",
) -> Expected:
    """It is torch's, from which ONNX took it."""
    sampling = _GRID_MODES[mode.removeprefix("bi")]
    return torch_ops.grid_sample(
        x, grid, mode=sampling, padding_mode=padding_mode, align_corners=bool(align_corners)
    )
