"""Mistakes on the way from the grid to a pixel coordinate."""

from dataclasses import replace

import numpy as np

from conformance.arrays import Floats
from conformance.bounds import Bounded, Expected, Profile, where
from conformance.frameworks.torch.mistakes.grid_sample.sampler import BOTH, FORWARD, Sampler, possible_pixels
from conformance.judge.causes.catalogue import Result, Right, mistake
from conformance.primitives.grid_sample.coordinates import Axis, Coordinate, Mode, Padding
from conformance.spec import Call


@mistake(*BOTH)
def gs_align_fixed(right: Right, align_corners: bool) -> Result:
    """Always aligns the corners.

    Without `align_corners`, take p = ((x + 1)·size − 1) / 2.
    """
    return None if align_corners else right(align_corners=True)


@mistake(*BOTH)
def gs_align_ignored(right: Right, align_corners: bool) -> Result:
    """Never aligns the corners.

    With `align_corners`, take p = (x + 1)·(size − 1) / 2.
    """
    return right(align_corners=False) if align_corners else None


@mistake(*BOTH)
def gs_half_pixel_lost(call: Call, profile: Profile, align_corners: bool) -> Result:
    """Takes p = (x + 1)·size / 2 without `align_corners`, which is half a pixel too far.

    Subtract 0.5, since pixel centres lie at whole coordinates.
    """
    sampler = Sampler(pixels=lambda coordinate: possible_pixels(coordinate) + 0.5)
    return None if align_corners else sampler.run(call, profile)


@mistake(FORWARD)
def gs_xy_swapped(right: Right, grid: Bounded) -> Result:
    """Reads the grid as (y, x), or (z, y, x).

    Take the grid's first component as x, along the input's last axis.
    """
    return right(grid=grid[..., ::-1])


@mistake(FORWARD)
def gs_depth_first(right: Right, grid: Bounded) -> Result:
    """Reads a 5-D grid as (z, x, y).

    Read it as (x, y, z): the depth comes last.
    """
    return right(grid=grid[..., [1, 2, 0]]) if grid.shape[-1] == 3 else None


@mistake(FORWARD)
def gs_size_swapped(right: Right, input: Bounded, grid: Bounded, align_corners: bool) -> Result:
    """Scales x by the height and y by the width.

    Scale x by the size of the input's last axis, and y by the one before.
    """
    sizes = np.array(input.shape[:1:-1], np.float64)
    if sizes[0] == sizes[1]:
        return None
    taken = np.concatenate([sizes[1::-1], sizes[2:]])
    pixel = ((grid + 1) * (taken - align_corners) - (not align_corners)) / 2
    spans = np.maximum(sizes - align_corners, 1)
    # No grid value leaves an aligned axis of one pixel, as the port's coordinate does.
    leaves = ((sizes == align_corners) & (pixel.value != 0)).any(axis=-1, keepdims=True)
    return right(grid=((pixel * 2 + (not align_corners)) / spans - 1).unspecified(leaves))


@mistake(FORWARD)
def gs_output_shape(call: Call, input: Bounded, grid: Bounded) -> Result:
    """Gives the output the image's height and width.

    Take the output's spatial size from the grid.
    """
    if input.shape[2:] == grid.shape[1:-1]:
        return None
    return Expected(np.zeros(input.shape), np.full(input.shape, np.inf), call.dtype)


@mistake(*BOTH)
def gs_first_grid(right: Right, grid: Bounded) -> Result:
    """Samples every item of the batch with the first item's grid.

    Advance the grid along with the input.
    """
    return right(grid=grid[[0] * grid.shape[0]]) if grid.shape[0] > 1 else None


@mistake(FORWARD)
def gs_half_grid(right: Right, grid: Bounded) -> Result:
    """Rounds the grid to float16.

    Keep the grid in float32, even where the image is stored in float16.
    """
    return right(grid=grid.lift(grid.value.astype(np.float16)))


@mistake(FORWARD)
def gs_half_coordinates(call: Call, profile: Profile) -> Result:
    """Computes or keeps the pixel coordinate in float16.

    Convert the grid to float32 before scaling it, and stay there.
    """

    def pixels(coordinate: Coordinate) -> Floats:
        x, size = coordinate.x.value.astype(np.float16), coordinate.axis.size
        pixel = (x + 1) / 2 * (size - 1) if coordinate.axis.align_corners else ((x + 1) * size - 1) / 2
        rounded_once = coordinate.pixel.astype(np.float16)
        return np.stack([pixel, rounded_once]).astype(np.float64)

    return Sampler(pixels=pixels).run(call, profile)


@mistake(*BOTH)
def gs_int_overflow(
    right: Right, input: Bounded, grid: Bounded, mode: Mode, padding_mode: Padding, align_corners: bool
) -> Result:
    """Converts the coordinate to a 32-bit integer before clamping it, so a huge one reads the first pixel.

    Clamp the coordinate while it is still a float.
    """
    overflows = _pixels(input, grid, align_corners) >= 2**31
    if padding_mode != "border" or mode == "bicubic" or not overflows.any():
        return None
    return right(grid=where(overflows, -grid, grid))


@mistake(FORWARD)
def gs_far_weights(
    right: Right,
    profile: Profile,
    input: Bounded,
    grid: Bounded,
    mode: Mode,
    padding_mode: Padding,
    align_corners: bool,
) -> Result:
    """Takes the weights before clamping to the border; past pixel 2^24 they add up to 0 or 2.

    Clamp the coordinate first, and take the weights from what is left.
    """
    spacing = profile.storage.spacing(_pixels(input, grid, align_corners))
    if (mode, padding_mode) != ("bilinear", "border") or not (spacing > 1).any():
        return None
    # Where floats are 2 apart, p + 1 rounds to p or to p + 2, by the last bit of p.
    doubled, vanished = (np.where(spacing > 1, tie * (spacing == 2), 1).prod(-1)[:, None] for tie in (2, 0))
    output: Expected = right()
    return replace(
        output,
        value=output.value * vanished,
        bound=np.where(np.isinf(output.bound), np.inf, output.bound * vanished),
        alternatives=((output.value * doubled, output.bound * np.maximum(doubled, 1)),),
    )


def _pixels(input: Bounded, grid: Bounded, align_corners: bool) -> Floats:
    axes = (Axis(size, "border", align_corners) for size in input.shape[:1:-1])
    return np.stack([axis.to_pixels(grid.value[..., part]) for part, axis in enumerate(axes)], axis=-1)
