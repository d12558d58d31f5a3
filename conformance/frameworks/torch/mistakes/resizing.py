"""Mistakes in interpolation, padding, shuffling and affine grids."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from conformance.bounds import Bounded
from conformance.frameworks.torch.ops.resizing import (
    Mode,
    PadMode,
    Widths,
    filtered,
    pad_widths,
    resized_plane,
    sample_axes,
)
from conformance.judge.causes.catalogue import Result, Right, mistake
from conformance.primitives import padding
from conformance.primitives.resampling import Filter, Samples, nearest, resample
from conformance.spec import Call, Shape

_INTERPOLATE = "torch.interpolate"
_NEAREST = ("nearest", "nearest-exact")


def _axes(call: Call) -> dict[int, Samples]:
    given, shape = call.keywords, call.inputs[0].shape
    factors = None if given["recompute_scale_factor"] else given["scale_factor"]
    plane = resized_plane(shape, **given)
    return sample_axes(shape, plane, factors, given["mode"], bool(given["align_corners"]), given["antialias"])


def _resampled(
    call: Call, x: Bounded, change: Callable[[Samples, Filter], tuple[Samples, Filter]]
) -> Bounded | None:
    mode, antialias = call.keywords["mode"], call.keywords["antialias"]
    if mode in (*_NEAREST, "area"):
        return None
    return resample(x, {axis: change(*pair) for axis, pair in filtered(_axes(call), mode, antialias).items()})


@mistake(_INTERPOLATE)
def nearest_takes_pixel_centres(right: Right, mode: Mode) -> Result:
    """Takes the pixel nearest to each centre, as `nearest-exact` and Pillow do.

    `nearest` takes ⌊i · scale⌋.
    """
    return right(mode="nearest-exact") if mode == "nearest" else None


@mistake(_INTERPOLATE)
def nearest_rounds_the_position(call: Call, input: Bounded, mode: Mode) -> Result:
    """Rounds i · scale to the nearest pixel.

    `nearest` rounds it down.
    """
    return nearest(input, _axes(call), "round_prefer_ceil") if mode == "nearest" else None


@mistake(_INTERPOLATE)
def nearest_exact_lacks_the_half(right: Right, mode: Mode) -> Result:
    """Computes `nearest-exact` as `nearest`.

    Take ⌊(i + 0.5) · scale⌋.
    """
    return right(mode="nearest") if mode == "nearest-exact" else None


@mistake(_INTERPOLATE)
def resize_lacks_the_half_pixel(call: Call, input: Bounded, align_corners: bool | None) -> Result:
    """Samples at i · scale, as TensorFlow 1 did.

    Without `align_corners`, sample at (i + 0.5) · scale − 0.5.
    """
    return (
        None
        if align_corners
        else _resampled(call, input, lambda at, kernel: (replace(at, start=0.0), kernel))
    )


@mistake(_INTERPOLATE)
def resize_aligns_the_corners(right: Right, mode: Mode, align_corners: bool | None) -> Result:
    """Aligns the corners, though `align_corners` is off.

    Sample at (i + 0.5) · scale − 0.5.
    """
    return None if align_corners or mode in (*_NEAREST, "area") else right(align_corners=True)


@mistake(_INTERPOLATE)
def scale_taken_from_the_sizes(right: Right, call: Call) -> Result:
    """Steps by the ratio of the sizes, after the output's was rounded down.

    Step by 1 / `scale_factor`, unless `recompute_scale_factor` is set.
    """
    return right(recompute_scale_factor=True) if call.keywords["scale_factor"] else None


@mistake(_INTERPOLATE)
def bicubic_other_coefficient(call: Call, input: Bounded, mode: Mode) -> Result:
    """Has the other of the two usual cubic coefficients.

    It is −0.75, and −0.5 only under `antialias`.
    """
    if mode != "bicubic":
        return None
    return _resampled(
        call, input, lambda at, kernel: (at, replace(kernel, cubic=-1.25 - (kernel.cubic or 0)))
    )


@mistake(_INTERPOLATE)
def antialias_ignored(right: Right, antialias: bool) -> Result:
    """Ignores `antialias`.

    When shrinking, stretch the filter by the scale.
    """
    return right(antialias=False) if antialias else None


@mistake("torch.pad")
def reflection_repeats_the_edge(input: Bounded, pad: Widths, mode: PadMode) -> Result:
    """Mirrors with the edge included, as NumPy's `symmetric` does.

    Mirror about the edge, which is not repeated.
    """
    return (
        padding.pad(input, pad_widths(input.shape, pad, mode, None), "symmetric")
        if mode == "reflect"
        else None
    )


@mistake("torch.pad")
def pad_sides_swapped(right: Right, pad: Widths) -> Result:
    """Reads each pair of widths as after, then before.

    The first of a pair goes before the data.
    """
    return right(pad=tuple(pad[place ^ 1] for place in range(len(pad))))


@mistake("torch.pixel_shuffle")
def shuffle_depth_first(right: Right, input: Bounded, upscale_factor: int) -> Result:
    """Orders the channels [row, column, channel], as ONNX's DepthToSpace and TensorFlow do by default.

    Order them [channel, row, column], which ONNX calls CRD.
    """
    *batch, channels, height, width = input.shape
    blocks = input.reshape(*batch, upscale_factor**2, channels // upscale_factor**2, height, width)
    return right(input=blocks.moved(lambda array: array.swapaxes(-3, -4)).reshape(*input.shape))


@mistake("torch.affine_grid")
def grid_spans_the_corners(right: Right, align_corners: bool | None) -> Result:
    """Runs the coordinates from −1 to 1, though `align_corners` is off.

    Then they are the pixels' centres: (2i + 1) / n − 1.
    """
    return None if align_corners else right(align_corners=True)


@mistake("torch.affine_grid")
def grid_rows_first(right: Right, theta: Bounded, size: Shape) -> Result:
    """Multiplies theta by (y, x, 1).

    The column's coordinate x comes first.
    """
    return right(theta=theta[..., np.r_[len(size) - 3 : -1 : -1, -1]])
