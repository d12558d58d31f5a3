"""Mistakes in where a kernel reads and writes."""

import math
from dataclasses import replace

import numpy as np

from conformance.arrays import Floats, Mask
from conformance.bounds import Bounded, Expected, OneOf, Profile
from conformance.frameworks.torch.mistakes.grid_sample.sampler import BOTH, FORWARD, Sampler, checked
from conformance.judge.causes.catalogue import Result, Right, mistake
from conformance.primitives.grid_sample.coordinates import Mode, Padding
from conformance.spec import Call


@mistake(FORWARD)
def gs_last_tap(call: Call, profile: Profile, mode: Mode, padding_mode: Padding) -> Result:
    """Reads the pixel after an axis's last under a zero weight, which lets a NaN from there in.

    Check or clamp the second tap, even though the coordinate is clamped.
    """
    if mode != "bilinear" or padding_mode == "zeros":
        return None
    unchecked = Sampler(index=lambda axis, tap: tap, multiplies_all=True)
    runs = (each.run(call, profile) for each in (replace(unchecked, components=[0]), unchecked))
    options = tuple(option for run in runs if run for option in run.options)
    return OneOf(options) if options else None


@mistake(*BOTH)
def gs_flat_bounds(call: Call, profile: Profile, padding_mode: Padding) -> Result:
    """Checks only the flat offset against the plane, so a tap beside a row reads the next row.

    Check the index along each axis.
    """
    sampler = Sampler(
        index=lambda axis, tap: tap,
        within_plane=lambda offset, area: np.where((offset >= 0) & (offset < area), offset, np.nan),
    )
    return sampler.run(call, profile) if padding_mode == "zeros" else None


@mistake(FORWARD)
def gs_narrow_offset(call: Call, profile: Profile, input: Bounded) -> Result:
    """Holds a pixel's offset in 16 bits, which wraps past 32,768 pixels of a plane (65,536 if unsigned).

    Compute offsets in integers of at least 32 bits, whatever the image's type.
    """
    sampler = Sampler(within_plane=lambda offset, area: (offset + 2**15) % 2**16 - 2**15)
    return sampler.run(call, profile) if math.prod(input.shape[2:]) > 2**15 else None


@mistake(FORWARD)
def gs_narrow_index(call: Call, profile: Profile) -> Result:
    """Casts a tap's row or column to 16 bits before checking it, so one far outside can land inside.

    Check the coordinate while it is still a float, and index with at least 32 bits.
    """
    return Sampler(index=lambda axis, tap: checked(axis, (tap + 2**15) % 2**16 - 2**15)).run(call, profile)


@mistake(FORWARD)
def gs_slice_stride(right: Right, input: Bounded) -> Result:
    """Steps from one depth slice to the next by the width alone.

    Step by height × width.
    """
    if len(input.shape) != 5 or 1 in input.shape[2:4]:
        return None
    batch, channels, depth, height, width = input.shape
    rows = input.reshape(batch, channels, depth * height, width)
    return right(input=rows[:, :, np.add.outer(np.arange(depth), np.arange(height))])


@mistake(FORWARD)
def gs_point_tail(right: Right, grid: Bounded) -> Result:
    """Leaves 0 at the points after the last whole vector of 8.

    Finish each item's points with a masked or scalar loop.
    """
    count = math.prod(grid.shape[1:-1])
    tail = np.arange(count).reshape(grid.shape[1:-1]) >= count - count % 8
    return _zeroed(right(), tail) if tail.any() else None


@mistake(FORWARD)
def gs_channel_tail(right: Right, input: Bounded) -> Result:
    """Packs the channels in fours once there are that many, and leaves 0 in those that remain.

    Round the number of packs up, or finish with a scalar loop.
    """
    _, channels, *sizes = input.shape
    tail = np.arange(channels).reshape(-1, *[1] * len(sizes)) >= channels - channels % 4
    return _zeroed(right(), tail) if channels > 4 and tail.any() else None


def _zeroed(output: Expected, unwritten: Mask) -> Expected:
    def cleared(array: Floats) -> Floats:
        return np.where(unwritten, 0.0, array)

    alternatives = tuple((cleared(value), cleared(bound)) for value, bound in output.alternatives)
    return replace(
        output, value=cleared(output.value), bound=cleared(output.bound), alternatives=alternatives
    )
