"""Mistakes at and beyond the image's edge, with zeros or border padding."""

from dataclasses import replace

import numpy as np

from conformance.arrays import Floats
from conformance.bounds import Bounded, Profile
from conformance.frameworks.torch.mistakes.grid_sample.sampler import BOTH, FORWARD, Sampler, possible_pixels
from conformance.frameworks.torch.mistakes.grid_sample.taps import Taps
from conformance.judge.causes.catalogue import Result, mistake
from conformance.primitives.grid_sample.coordinates import Coordinate, Mode, Padding
from conformance.spec import Call


@mistake(*BOTH)
def gs_hard_cutoff(call: Call, profile: Profile, padding_mode: Padding) -> Result:
    """Gives 0 as soon as a grid value is outside [-1, 1].

    Check each tap by itself, so that the image fades out.
    """
    sampler = Sampler(adjust=lambda taps, coordinate: taps.where(coordinate.x.magnitude <= 1))
    return sampler.run(call, profile) if padding_mode == "zeros" else None


@mistake(*BOTH)
def gs_drop_sample(call: Call, profile: Profile, mode: Mode, padding_mode: Padding) -> Result:
    """Gives 0 if any tap is outside the image.

    Read 0 for those taps, and keep the others.
    """
    sampler = Sampler(adjust=lambda taps, coordinate: taps.where(np.isnan(taps.indices).sum(axis=0) == 0))
    return sampler.run(call, profile) if padding_mode == "zeros" and mode != "nearest" else None


@mistake(FORWARD)
def gs_renormalise(call: Call, profile: Profile, mode: Mode, padding_mode: Padding) -> Result:
    """Divides by the weight of the taps that are inside the image.

    Count the taps outside as zeros, at their full weight.
    """

    def adjust(taps: Taps, coordinate: Coordinate) -> Taps:
        inside = taps.weight * ~np.isnan(taps.indices)
        total = inside.sum(axis=0)
        return taps._replace(weight=np.where(total > 0, inside / total, 0.0))

    return (
        Sampler(adjust=adjust).run(call, profile) if (mode, padding_mode) == ("bilinear", "zeros") else None
    )


@mistake(FORWARD)
def gs_mask_multiply(call: Call, profile: Profile, input: Bounded, padding_mode: Padding) -> Result:
    """Reads a clamped pixel for a tap outside and multiplies it by 0, which spreads infinities and NaN.

    Select 0 for the tap instead of multiplying.
    """

    def adjust(taps: Taps, coordinate: Coordinate) -> Taps:
        clamped = np.clip(taps.indices, 0, coordinate.axis.size - 1)
        return taps._replace(indices=clamped, weight=taps.weight * (clamped == taps.indices))

    if padding_mode != "zeros" or np.isfinite(input.value).all():
        return None
    return Sampler(index=lambda axis, tap: tap, adjust=adjust, multiplies_all=True).run(call, profile)


@mistake(FORWARD)
def gs_mask_first_pixel(call: Call, profile: Profile, input: Bounded, padding_mode: Padding) -> Result:
    """Reads the first pixel for a tap outside and multiplies it by 0, as torch's decomposition does.

    Select 0 for the tap instead of multiplying, so that an infinity or NaN there does not spread.
    """

    def adjust(taps: Taps, coordinate: Coordinate) -> Taps:
        return taps._replace(weight=taps.weight * np.isfinite(taps.indices))

    if padding_mode != "zeros" or np.isfinite(input.value).all():
        return None
    sampler = Sampler(
        adjust=adjust, within_plane=lambda offset, area: np.nan_to_num(offset), multiplies_all=True
    )
    return sampler.run(call, profile)


@mistake(*BOTH)
def gs_depth_unpadded(call: Call, profile: Profile, grid: Bounded, padding_mode: Padding) -> Result:
    """Applies `padding_mode` to x and y only, so the depth is padded with zeros.

    Clamp or mirror z like the other two.
    """
    if grid.shape[-1] != 3 or padding_mode == "zeros":
        return None
    sampler = Sampler(pad=lambda axis, z: replace(axis, padding="zeros").padded(z), components=[2])
    return sampler.run(call, profile)


@mistake(FORWARD)
def gs_cubic_short_reach(call: Call, profile: Profile, mode: Mode, padding_mode: Padding) -> Result:
    """Gives 0 for bicubic from one pixel outside the image, as is right for bilinear.

    Let bicubic reach two pixels.
    """

    def adjust(taps: Taps, coordinate: Coordinate) -> Taps:
        return taps.where((taps.position >= -1) & (taps.position <= coordinate.axis.size))

    return Sampler(adjust=adjust).run(call, profile) if (mode, padding_mode) == ("bicubic", "zeros") else None


@mistake(FORWARD)
def gs_cubic_clamp_first(call: Call, profile: Profile, mode: Mode, padding_mode: Padding) -> Result:
    """Moves a bicubic point outside [-1, 1] onto the border pixel.

    Keep the coordinate, and clamp each of the 16 taps.
    """

    def pixels(coordinate: Coordinate) -> Floats:
        pixel, axis = possible_pixels(coordinate), coordinate.axis
        outside = np.abs(pixel - (axis.size - 1) / 2) > axis.scale
        return np.where(outside, axis.padded(pixel)[0], pixel)

    return (
        Sampler(pixels=pixels).run(call, profile) if (mode, padding_mode) == ("bicubic", "border") else None
    )


@mistake(FORWARD)
def gs_cubic_pads_coordinate(call: Call, profile: Profile, mode: Mode, padding_mode: Padding) -> Result:
    """Clamps or mirrors the coordinate for bicubic too, as is right for bilinear.

    Keep the coordinate, and pad only the taps.
    """
    sampler = Sampler(pixels=lambda coordinate: coordinate.axis.padded(possible_pixels(coordinate))[0])
    return sampler.run(call, profile) if mode == "bicubic" and padding_mode != "zeros" else None
