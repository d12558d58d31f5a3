"""Mistakes in reflection padding."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from conformance.arrays import Floats
from conformance.bounds import Bounded, OneOf, Profile
from conformance.frameworks.torch.mistakes.grid_sample.sampler import BOTH, FORWARD, Sampler
from conformance.judge.causes.catalogue import Result, mistake
from conformance.primitives.grid_sample.coordinates import Axis, Mode, Padding
from conformance.spec import Call


@mistake(*BOTH)
def gs_round_then_reflect(call: Call, profile: Profile, mode: Mode) -> Result:
    """Rounds to the nearest pixel before mirroring, so a mirrored tie goes the other way.

    Mirror the coordinate, then round it.
    """
    sampler = Sampler(pad=lambda axis, pixel: axis.padded(np.rint(pixel)))
    return _reflected(sampler, call, profile) if mode == "nearest" else None


@mistake(*BOTH)
def gs_reflect_once(call: Call, profile: Profile) -> Result:
    """Mirrors once at each edge, and clamps what is still outside.

    Reduce the coordinate modulo twice the span, so that any distance folds back.
    """

    def fold(offset: Floats, span: float) -> tuple[Floats, Floats]:
        return span - np.abs(np.abs(offset) - span), np.sign(offset) * np.sign(span - np.abs(offset))

    return _reflected(_folding(fold), call, profile)


@mistake(FORWARD)
def gs_reflect_one_edge(call: Call, profile: Profile) -> Result:
    """Mirrors only at the edge that the point lies beyond, and clamps what is still outside.

    Reduce the coordinate modulo twice the span, so that any distance folds back.
    """

    def fold(offset: Floats, span: float) -> tuple[Floats, Floats]:
        is_past = offset > span
        return np.where(is_past, 2 * span - offset, np.abs(offset)), np.where(is_past, -1, np.sign(offset))

    return _reflected(_folding(fold), call, profile)


@mistake(*BOTH)
def gs_reflect_signed_mod(call: Call, profile: Profile) -> Result:
    """Mirrors with a remainder that stays negative, so all before the image is clamped instead.

    Take the absolute value before `fmod`.
    """

    def fold(offset: Floats, span: float) -> tuple[Floats, Floats]:
        rest = np.fmod(offset, 2 * span)
        return span - np.abs(rest - span), np.sign(span - rest)

    return _reflected(_folding(fold), call, profile)


@mistake(*BOTH)
def gs_reflect_axis(call: Call, profile: Profile, align_corners: bool) -> Result:
    """Mirrors about the outermost pixel centres even without `align_corners`.

    Mirror about -0.5 and size - 0.5 there.
    """
    sampler = Sampler(pad=lambda axis, pixel: replace(axis, align_corners=True).padded(pixel))
    return None if align_corners else _reflected(sampler, call, profile)


@mistake(*BOTH)
def gs_reflect_edges(call: Call, profile: Profile, align_corners: bool) -> Result:
    """Mirrors about the image's outer edges even with `align_corners`.

    Mirror about 0 and size - 1 there.
    """
    sampler = Sampler(pad=lambda axis, pixel: replace(axis, align_corners=False).padded(pixel))
    return _reflected(sampler, call, profile) if align_corners else None


@mistake(*BOTH)
def gs_reflect_no_clip(call: Call, profile: Profile, mode: Mode, align_corners: bool) -> Result:
    """Does not clamp after mirroring, so the outer half pixel blends with zero.

    Clamp the mirrored coordinate to [0, size - 1].
    """
    if align_corners or mode == "bicubic":
        return None
    return _reflected(Sampler(pad=Axis.mirrored), call, profile)


@mistake(FORWARD)
def gs_reflect_size_one(
    input: Bounded, grid: Bounded, mode: Mode, padding_mode: Padding, align_corners: bool
) -> Result:
    """Divides by a span of 0 when it mirrors an aligned axis of one pixel.

    Return the coordinate 0 for such an axis.
    """
    if padding_mode != "reflection" or not align_corners or 1 not in input.shape[2:]:
        return None
    # The NaN shows where it reaches a weight; as an index it fails the bounds check.
    results = (np.nan, 0.0) if mode == "bilinear" else (0.0, np.nan)
    return OneOf(tuple(input.like(np.full((*input.shape[:2], *grid.shape[1:-1]), each)) for each in results))


def _reflected(sampler: Sampler, call: Call, profile: Profile) -> Result:
    return sampler.run(call, profile) if call.keywords["padding_mode"] == "reflection" else None


def _folding(fold: Callable[[Floats, float], tuple[Floats, Floats]]) -> Sampler:
    """`fold` takes the distance from the first mirror and that between the two, and adds the direction."""

    def pad(axis: Axis, pixel: Floats) -> tuple[Floats, Floats]:
        if not axis.scale:
            return axis.padded(pixel)
        start = axis.to_pixels(np.array(-1.0))
        offset, direction = fold(pixel - start, 2 * axis.scale)
        position, inside = replace(axis, padding="border").padded(start + offset)
        return position, direction * inside

    return Sampler(pad=pad)
