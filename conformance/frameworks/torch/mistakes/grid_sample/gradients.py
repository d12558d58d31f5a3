"""Mistakes that only the backward pass can make."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from conformance.arrays import Array, Floats, Mask
from conformance.bounds import Bounded, Expected, Profile
from conformance.frameworks.torch.mistakes.grid_sample.sampler import BACKWARD, Sampler
from conformance.judge.causes.catalogue import Result, Right, mistake
from conformance.primitives.grid_sample.coordinates import Axis, Mode, Padding
from conformance.spec import Call


@mistake(BACKWARD)
def gs_grad_overwrites(call: Call, profile: Profile) -> Result:
    """Stores each share in `grad_input` instead of adding it, so the last point on a pixel wins.

    Add the shares up, atomically where points run in parallel.
    """

    def kept(places: Array) -> Mask:
        return np.moveaxis(_is_last(np.moveaxis(places, -1, 0)), 0, -1)

    return Sampler(kept=kept).run(call, profile)


@mistake(BACKWARD)
def gs_grad_indexed_add(call: Call, profile: Profile) -> Result:
    """Adds to `grad_input` with `a[index] += share`, which counts a repeated index once.

    Use `np.add.at`, `index_add_` or another scatter that accumulates.
    """

    def kept(places: Array) -> Mask:
        corners = places.reshape(-1, math.prod(places.shape[-3:]))
        return np.stack([_is_last(corner) for corner in corners]).reshape(places.shape)

    return Sampler(kept=kept).run(call, profile)


@mistake(BACKWARD)
def gs_grad_stale_batch(right: Right, profile: Profile, input: Bounded, grid: Bounded) -> Result:
    """Does not clear its `grad_input` buffer between the items of a batch.

    Zero the buffer for each item.
    """
    if input.shape[0] < 2:
        return None
    grad_input, grad_grid = right()
    # The earlier items' total passes through each of this item's additions.
    carried = profile.storage.growth(grid.value.size) * np.abs(grad_input.value)
    bound = np.cumsum(grad_input.bound + carried, axis=0)
    return input.like(np.cumsum(grad_input.value, axis=0), bound), grad_grid


@mistake(BACKWARD)
def gs_grad_last_channel(right: Right, input: Bounded, grad_output: Bounded, mode: Mode) -> Result:
    """Overwrites `grad_grid` for each channel, so only the last one counts.

    Sum `grad_grid` over the channels.
    """
    if mode == "nearest" or grad_output.shape[1] < 2:
        return None
    return right()[0], right(grad_output=grad_output[:, -1:], input=input[:, -1:])[1]


@mistake(BACKWARD)
def gs_grad_unscaled(right: Right, input: Bounded, mode: Mode, align_corners: bool) -> Result:
    """Leaves `grad_grid` in pixels, without the factor size / 2.

    Multiply it by size / 2, or by (size - 1) / 2 with `align_corners`.
    """
    return _rescaled(right, input, align_corners, 1.0) if mode != "nearest" else None


@mistake(BACKWARD)
def gs_grad_scale_unaligned(right: Right, input: Bounded, mode: Mode, align_corners: bool) -> Result:
    """Multiplies `grad_grid` by size / 2 even with `align_corners`.

    Multiply by (size - 1) / 2 there.
    """
    if mode == "nearest" or not align_corners:
        return None
    return _rescaled(right, input, align_corners, np.array(input.shape[:1:-1]) / 2)


@mistake(BACKWARD)
def gs_grad_reflect_sign(call: Call, profile: Profile, mode: Mode, padding_mode: Padding) -> Result:
    """Keeps the sign of `grad_grid` where the coordinate is mirrored.

    Negate it after an odd number of reflections.
    """

    def pad(axis: Axis, pixel: Floats) -> tuple[Floats, Floats]:
        position, direction = axis.padded(pixel)
        return position, np.abs(direction)

    return Sampler(pad=pad).run(call, profile) if (mode, padding_mode) == ("bilinear", "reflection") else None


@mistake(BACKWARD)
def gs_grad_through_clamp(call: Call, profile: Profile, mode: Mode, padding_mode: Padding) -> Result:
    """Passes `grad_grid` through the clamp, so points beyond the border get a slope.

    Set it to 0 along an axis where the coordinate was clamped.
    """

    def pad(axis: Axis, pixel: Floats) -> tuple[Floats, Floats]:
        direction = axis.mirrored(pixel)[1] if axis.padding == "reflection" else np.ones_like(pixel)
        return axis.padded(pixel)[0], direction

    return Sampler(pad=pad).run(call, profile) if mode == "bilinear" and padding_mode != "zeros" else None


@mistake(BACKWARD)
def gs_border_gradient(call: Call, profile: Profile, mode: Mode, padding_mode: Padding) -> Result:
    """Gives a point exactly on the border the slope that it has under zeros padding.

    Count the border itself as clamped: `grad_grid` is 0 for p <= 0 and p >= size - 1.
    """

    def pad(axis: Axis, pixel: Floats) -> tuple[Floats, Floats]:
        position, _ = axis.padded(pixel)
        return position, (position == pixel) * 1.0

    return Sampler(pad=pad).run(call, profile) if (mode, padding_mode) == ("bilinear", "border") else None


@mistake(BACKWARD)
def gs_grad_left_slope(call: Call, profile: Profile, mode: Mode) -> Result:
    """Takes the slope to the left where the coordinate is whole.

    Take the cell from floor(p) to floor(p) + 1.
    """
    return Sampler(floor=lambda pixel: np.ceil(pixel) - 1).run(call, profile) if mode == "bilinear" else None


def _is_last(places: Array) -> Mask:
    """Whether no later element, in C order, has the same place."""
    _, from_end = np.unique(places.ravel()[::-1], return_index=True)
    last = np.zeros(places.size, bool)
    last[-1 - from_end] = True
    return last.reshape(places.shape)


def _rescaled(right: Right, input: Bounded, align_corners: bool, scales: ArrayLike) -> Result:
    """With `scales` for the pixels to a grid unit. The right gradient is no guide where those are 0."""
    grad_input, grad_grid = right()
    proper = (np.array(input.shape[:1:-1]) - align_corners) / 2
    factor = np.where(proper > 0, np.asarray(scales) / proper, 1.0)
    scaled: Expected = grad_grid.moved(lambda array: array * factor)
    return grad_input, replace(scaled, bound=np.where(proper > 0, scaled.bound, np.inf), disputed=None)
