"""The ops that change a tensor's size: interpolation, padding, shuffling, and affine grids."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

from msgspec import Meta

from conformance.bounds import Bounded, OneOf
from conformance.bounds.profile import SINGLE
from conformance.errors import InputError
from conformance.frameworks.torch.designs import spatial as designs
from conformance.frameworks.torch.ops import Sizes, check_shape, per_axis, torch_op
from conformance.frameworks.torch.tensors import Dtype, Values, draw_values, typed
from conformance.primitives import affine_grid as grids
from conformance.primitives import padding
from conformance.primitives.pooling import adaptive_average_pool
from conformance.primitives.resampling import Filter, Samples, nearest, resample
from conformance.primitives.windows import Axes
from conformance.spec import Draw, Shape, Size
from conformance.spec.draw import check_size

Mode = Literal["nearest", "nearest-exact", "linear", "bilinear", "trilinear", "bicubic", "area"]
PadMode = Literal["constant", "reflect", "replicate", "circular"]
Factor = Annotated[float, Meta(gt=0, le=1 << 24)]
Factors = Factor | Annotated[tuple[Factor, ...], Meta(max_length=3)]
Widths = Annotated[tuple[Annotated[int, Meta(ge=-(1 << 24), le=1 << 24)], ...], Meta(max_length=16)]

_RANKS = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}
_CUBIC, _ANTIALIASED_CUBIC = -0.75, -0.5
PAD_MODES: dict[PadMode, padding.Mode] = {
    "constant": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
}


def resized_plane(
    shape: Axes,
    size: Sizes | None,
    scale_factor: Factors | None,
    mode: Mode,
    align_corners: bool | None,
    recompute_scale_factor: bool | None,
    antialias: bool,
) -> Axes:
    rank = len(shape) - 2
    refusals = {
        f"{mode} does not take an input of shape {list(shape)}": rank
        != _RANKS.get(mode, min(max(rank, 1), 3)),
        "give either `size` or `scale_factor`": (size is None) == (scale_factor is None),
        f"`align_corners` does not apply to {mode}": align_corners is not None and mode not in _RANKS,
        "`recompute_scale_factor` does not apply to a `size`": bool(recompute_scale_factor and size),
        f"`antialias` does not apply to {mode}": antialias and _RANKS.get(mode) != 2,
    }
    for reason in filter(refusals.get, refusals):
        raise InputError(reason)
    if size is not None:
        return per_axis("size", size, rank)
    factors = per_axis("scale_factor", scale_factor or 1.0, rank)
    plane = tuple(int(length * factor) for length, factor in zip(shape[2:], factors, strict=True))
    if not all(plane):
        raise InputError(f"`scale_factor` = {scale_factor} leaves nothing of the shape {list(shape)}")
    return plane


def _draw_interpolate(
    draw: Draw,
    *,
    shape: Shape,
    values: Values = "normal",
    dtype: Dtype = "float32",
    size: Sizes | None,
    scale_factor: Factors | None,
    mode: Mode,
    align_corners: bool | None,
    recompute_scale_factor: bool | None,
    antialias: bool,
) -> Mapping[str, Any]:
    plane = resized_plane(shape, size, scale_factor, mode, align_corners, recompute_scale_factor, antialias)
    check_size([*shape[:2], *plane])
    return typed(dtype, input=draw_values(draw, values, shape))


@torch_op(draw=_draw_interpolate, design=designs.INTERPOLATE)
def interpolate(
    input: Bounded,
    *,
    size: Sizes | None = None,
    scale_factor: Factors | None = None,
    mode: Mode = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Bounded | OneOf:
    """Positions follow `scale_factor` itself, not the rounded size, unless `recompute_scale_factor`."""
    plane = resized_plane(
        input.shape, size, scale_factor, mode, align_corners, recompute_scale_factor, antialias
    )
    if mode == "area":
        return adaptive_average_pool(input, plane)
    factors = None if recompute_scale_factor else scale_factor
    readings = _readings(input.shape, plane, factors, mode, bool(align_corners), antialias)
    if mode not in _RANKS:
        picks = (
            nearest(input, axes, "floor" if mode == "nearest" else "round_prefer_ceil") for axes in readings
        )
        return OneOf(tuple(option for pick in picks for option in pick.options))
    return OneOf(tuple(resample(input, filtered(axes, mode, antialias)) for axes in readings))


def filtered(axes: Mapping[int, Samples], mode: Mode, antialias: bool) -> dict[int, tuple[Samples, Filter]]:
    cubic = None if mode != "bicubic" else _ANTIALIASED_CUBIC if antialias else _CUBIC
    return {
        axis: (samples, Filter(cubic, max(samples.step, 1) if antialias else 1, excludes_outside=antialias))
        for axis, samples in axes.items()
    }


def sample_axes(
    shape: Axes, plane: Axes, factors: Factors | None, mode: Mode, align_corners: bool, antialias: bool
) -> dict[int, Samples]:
    axes = {}
    each = per_axis("scale_factor", factors or 0.0, len(plane))
    for axis, (length, count, factor) in enumerate(zip(shape[2:], plane, each, strict=True), 2):
        unaligned: Literal["asymmetric", "half_pixel"] = "asymmetric" if mode == "nearest" else "half_pixel"
        samples = Samples.aligned("align_corners" if align_corners else unaligned, length, count, factor)
        if antialias:  # here `align_corners` changes the step alone
            samples = replace(samples, start=(samples.step - 1) / 2)
        # torch finds the nearest sample in float32, whatever the input's type.
        axes[axis] = samples if mode in _RANKS else replace(samples, coordinates=SINGLE)
    return axes


def _readings(
    shape: Axes, plane: Axes, factors: Factors | None, mode: Mode, align_corners: bool, antialias: bool
) -> list[dict[int, Samples]]:
    """Where a side stays as it is, or doubles, some of torch's kernels disregard the scale factor."""
    plain = sample_axes(shape, plane, factors, mode, align_corners, antialias)
    by_size = sample_axes(shape, plane, None, mode, align_corners, antialias)
    readings = [plain]
    for axis, samples in by_size.items():
        is_special = samples.count in (shape[axis], 2 * shape[axis] if mode not in _RANKS else 0)
        if is_special and samples != plain[axis]:
            readings += [reading | {axis: samples} for reading in readings]
    return readings


def pad_widths(shape: Axes, pad: Widths, mode: PadMode, value: float | None) -> list[tuple[int, int]]:
    """For every axis, the first one first."""
    rank = len(pad) // 2
    if len(pad) % 2 or rank > len(shape):
        raise InputError(f"`pad` = {pad}: give two numbers for each of the last axes of {list(shape)}")
    widths = [(0, 0)] * (len(shape) - rank) + list(zip(pad[-2::-2], pad[::-2], strict=True))
    if mode != "constant" and value:
        raise InputError(f"`value` does not apply to {mode}")
    if mode != "constant" and not (1 <= rank <= 3 and len(shape) - rank in (1, 2)):
        raise InputError(f"{mode} pads the last 1 to 3 axes, and leaves 1 or 2: not {rank} of {list(shape)}")
    for length, pair in zip(shape, widths, strict=True):
        most = {"reflect": max(length - 1, 0), "circular": length + min(*pair, 0)}.get(mode, max(pair))
        if max(pair) > most or length + sum(pair) < 0:
            raise InputError(f"{mode} cannot pad an axis of {length} by {pair}")
    return widths


def _draw_pad(
    draw: Draw,
    *,
    shape: Shape,
    values: Values = "normal",
    dtype: Dtype = "float32",
    pad: Widths,
    mode: PadMode,
    value: float | None,
) -> Mapping[str, Any]:
    widths = pad_widths(shape, pad, mode, value)
    check_size([length + sum(pair) for length, pair in zip(shape, widths, strict=True)])
    return typed(dtype, input=draw_values(draw, values, shape))


@torch_op(draw=_draw_pad, design=designs.PAD)
def pad(input: Bounded, *, pad: Widths, mode: PadMode = "constant", value: float | None = None) -> Bounded:
    """`pad` is before and after the last axis, then the one before it, and so on. A negative width crops."""
    widths = pad_widths(input.shape, pad, mode, value)
    if mode == "circular":  # this mode alone crops first
        input = padding.pad(input, [(min(before, 0), min(after, 0)) for before, after in widths])
        widths = [(max(before, 0), max(after, 0)) for before, after in widths]
    return padding.pad(input, widths, PAD_MODES[mode], value or 0.0)


def _check_shuffle(shape: Axes, factor: int) -> None:
    if len(shape) < 3 or shape[-3] % factor**2:
        raise InputError(f"the shape {list(shape)} has no channels in multiples of {factor}²")


def _draw_shuffle(
    draw: Draw, *, shape: Shape, values: Values = "normal", dtype: Dtype = "float32", upscale_factor: int
) -> Mapping[str, Any]:
    _check_shuffle(shape, upscale_factor)
    return typed(dtype, input=draw_values(draw, values, shape))


@torch_op(draw=_draw_shuffle, design=designs.PIXEL_SHUFFLE)
def pixel_shuffle(input: Bounded, *, upscale_factor: Size) -> Bounded:
    """The channels are ordered [channel, row in the block, column in the block]."""
    _check_shuffle(input.shape, upscale_factor)
    (*batch, channels, height, width), side = input.shape, upscale_factor
    blocks = input.reshape(*batch, channels // side**2, side, side, height, width)
    order = [*range(len(batch) + 1), -2, -4, -1, -3]
    return blocks.transpose(*order).reshape(*batch, channels // side**2, height * side, width * side)


def _theta_shape(size: Shape) -> Axes:
    if len(size) not in (4, 5) or not all(size):
        raise InputError(f"`size` = {size}: give the 4 or 5 positive lengths of the output")
    check_size([size[0], *size[2:]])
    return size[0], len(size) - 2, len(size) - 1


def _draw_theta(
    draw: Draw, *, values: Values = "normal", dtype: Dtype = "float32", size: Shape
) -> Mapping[str, Any]:
    return typed(dtype, theta=draw_values(draw, values, _theta_shape(size)))


@torch_op(draw=_draw_theta, design=designs.AFFINE_GRID)
def affine_grid(theta: Bounded, *, size: Shape, align_corners: bool | None = None) -> Bounded:
    """Along a side of one pixel the coordinate is 0."""
    check_shape("theta", theta, _theta_shape(size))
    return grids.affine_grid(theta, size[2:], bool(align_corners))
