"""Mistakes in choosing the taps and their weights."""

from dataclasses import replace

import numpy as np

from conformance.bounds import Bounded, Expected, Profile
from conformance.frameworks.torch.mistakes.grid_sample.sampler import BOTH, FORWARD, Sampler
from conformance.frameworks.torch.mistakes.grid_sample.taps import Taps
from conformance.judge.causes.catalogue import Result, Right, fitted, mistake
from conformance.primitives.grid_sample.coordinates import Coordinate, Mode
from conformance.spec import Call


@mistake(*BOTH)
def gs_truncate(call: Call, profile: Profile, mode: Mode) -> Result:
    """Casts the coordinate to an integer instead of flooring it, which is wrong for p < 0.

    Take floor(p) before the cast.
    """
    return Sampler(floor=np.trunc).run(call, profile) if mode != "nearest" else None


@mistake(*BOTH)
def gs_truncate_shifted(call: Call, profile: Profile, mode: Mode) -> Result:
    """Floors with trunc(p + 1) - 1, which is wrong for -2 < p < -1.

    Take floor(p).
    """
    sampler = Sampler(floor=lambda pixel: np.where(pixel < -1, np.ceil(pixel), np.floor(pixel)))
    return sampler.run(call, profile) if mode != "nearest" else None


@mistake(FORWARD)
def gs_ceil_tap(call: Call, profile: Profile, mode: Mode) -> Result:
    """Takes ceil(p) for the second tap, so both weights vanish where p is whole.

    Take floor(p) + 1.
    """

    def adjust(taps: Taps, coordinate: Coordinate) -> Taps:
        return taps._replace(weight=taps.weight * (taps.position % 1 != 0))

    return Sampler(adjust=adjust).run(call, profile) if mode == "bilinear" else None


@mistake(FORWARD)
def gs_clamped_weights(call: Call, profile: Profile, mode: Mode) -> Result:
    """Takes the weights from the clamped indices, so they cancel on the last pixel and outside.

    Take the weights from floor(p) and floor(p) + 1, and clamp only what is read.
    """

    def adjust(taps: Taps, coordinate: Coordinate) -> Taps:
        index = np.clip(np.add.outer([0, 1], np.floor(taps.position)), 0, coordinate.axis.size - 1)
        weight = np.stack([index[1] - taps.position, taps.position - index[0]])
        return taps._replace(indices=index, weight=weight)

    return Sampler(adjust=adjust).run(call, profile) if mode == "bilinear" else None


@mistake(FORWARD)
def gs_texture_weights(call: Call, profile: Profile, mode: Mode) -> Result:
    """Rounds the bilinear weights to 8 fractional bits, as a GPU's texture unit does.

    Fetch the pixels unfiltered, and blend them in float32.
    """
    return _fixed_point_weights(8, call, profile, mode)


@fitted("grid_sample", text="the bilinear weights were rounded to {} fractional bits", steps=range(4, 17))
def _fixed_point_weights(bits: float, call: Call, profile: Profile, mode: Mode) -> Result:
    def adjust(taps: Taps, coordinate: Coordinate) -> Taps:
        return taps._replace(weight=np.rint(taps.weight * 2**bits) / 2**bits)

    return Sampler(adjust=adjust).run(call, profile) if mode == "bilinear" else None


@mistake(*BOTH)
def gs_tie_up(call: Call, profile: Profile, mode: Mode) -> Result:
    """Finds the nearest pixel as floor(p + 0.5), so ties go up.

    Round ties to even, with `nearbyint` or `rint`.
    """
    sampler = Sampler(round=lambda pixel: np.floor(pixel + 0.5))
    return sampler.run(call, profile) if mode == "nearest" else None


@mistake(*BOTH)
def gs_tie_away(call: Call, profile: Profile, mode: Mode) -> Result:
    """Finds the nearest pixel with C's `round`, so ties go away from zero.

    Round ties to even, with `nearbyint` or `rint`.
    """
    sampler = Sampler(round=lambda pixel: np.trunc(pixel + np.copysign(0.5, pixel)))
    return sampler.run(call, profile) if mode == "nearest" else None


@mistake(FORWARD)
def gs_tie_down(call: Call, profile: Profile, mode: Mode) -> Result:
    """Finds the nearest pixel as ceil(p - 0.5), so ties go down, as in ONNX's Resize.

    Round ties to even, with `nearbyint` or `rint`.
    """
    sampler = Sampler(round=lambda pixel: np.ceil(pixel - 0.5))
    return sampler.run(call, profile) if mode == "nearest" else None


@mistake(FORWARD)
def gs_nearest_casts(call: Call, profile: Profile, mode: Mode) -> Result:
    """Finds the nearest pixel as (int)(p + 0.5), so ties go up and -1.5 < p < -0.5 reads pixel 0.

    Round with `nearbyint` or `rint` before the cast.
    """
    sampler = Sampler(round=lambda pixel: np.trunc(pixel + 0.5))
    return sampler.run(call, profile) if mode == "nearest" else None


@mistake(*BOTH)
def gs_nearest_floors(call: Call, profile: Profile, mode: Mode) -> Result:
    """Takes floor(p) for the nearest pixel.

    Round p, with ties to even.
    """
    return Sampler(round=np.floor).run(call, profile) if mode == "nearest" else None


@mistake(FORWARD)
def gs_nearest_ceils(call: Call, profile: Profile, mode: Mode) -> Result:
    """Takes ceil(p) for the nearest pixel.

    Round p, with ties to even.
    """
    return Sampler(round=np.ceil).run(call, profile) if mode == "nearest" else None


@mistake(*BOTH)
def gs_cubic_constant(call: Call, profile: Profile, mode: Mode) -> Result:
    """Uses the Catmull-Rom cubic, with A = -0.5.

    Use A = -0.75.
    """
    return Sampler(cubic_constant=-0.5).run(call, profile) if mode == "bicubic" else None


@mistake(FORWARD)
def gs_cubic_clip_output(right: Right, input: Bounded, mode: Mode) -> Result:
    """Limits bicubic results to the range of the input.

    Let them overshoot.
    """
    if mode != "bicubic" or not input.value.size or np.isnan(input.value).any():
        return None
    output: Expected = right()
    # The range may be the whole tensor's or each plane's.
    value, by_plane = (
        np.clip(output.value, input.value.min(axes, keepdims=True), input.value.max(axes, keepdims=True))
        for axes in (None, (2, 3))
    )
    return replace(output, value=value, alternatives=((by_plane, output.bound),))
