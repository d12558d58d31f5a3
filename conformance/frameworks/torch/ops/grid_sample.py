"""PyTorch's `grid_sample` and its gradients. docs/reference/ops/grid-sample.md derives the bound."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from conformance.arrays import Floats, Mask
from conformance.bounds import Bounded, Expected, OneOf
from conformance.bounds.profile import DOUBLE
from conformance.errors import InputError
from conformance.frameworks.torch.grid_design import BACKWARD, FORWARD
from conformance.frameworks.torch.grid_inputs import check_shapes, draw_backward, draw_forward
from conformance.primitives.grid_sample.blocks import assembled, point_blocks
from conformance.primitives.grid_sample.coordinates import Axis, Coordinate, Mode, Padding
from conformance.primitives.grid_sample.gradients import InputGradient, grid_gradient
from conformance.primitives.grid_sample.ranges import Windows, range_bounds
from conformance.primitives.grid_sample.sampling import Image, Patch
from conformance.primitives.grid_sample.stencils import STENCILS
from conformance.primitives.grid_sample.tiers import disputed_sample, disputed_slope
from conformance.spec.registry import op

_UNPLACED = "at a grid point that is not finite, or too far out for the arithmetic to tell its pixel"


@op(
    draw=draw_forward,
    source="pytorch",
    argument_order=("input", "grid", "mode", "padding_mode", "align_corners"),
    unspecified=_UNPLACED,
    design=FORWARD,
)
def grid_sample(
    input: Bounded,
    grid: Bounded,
    *,
    mode: Mode = "bilinear",
    padding_mode: Padding = "zeros",
    align_corners: bool = False,
) -> Expected:
    image, points, windows = Image(input), math.prod(grid.shape[1:-1]), []
    disputed = np.empty((*grid.shape[:1], 1, points), bool)

    def sampled(block: slice, coordinates: list[Coordinate]) -> tuple[slice, OneOf]:
        patch = Patch(image, [STENCILS[mode](coordinate) for coordinate in coordinates])
        samples = patch.picked() if mode == "nearest" else patch.interpolated()
        disputed[..., block] = np.any([disputed_sample(one, mode) for one in coordinates], axis=0)
        lost = np.any([one.unspecified for one in coordinates], axis=0)
        if not lost.any():
            return block, samples
        if (in_range := lost & np.all([one.has_window for one in coordinates], axis=0)).any():
            windows.append(Windows.around(coordinates, mode, in_range, block.start))
        return block, samples.map(lambda option: option.unspecified(lost))

    blocks = _coordinate_blocks(input, grid, mode, padding_mode, align_corners)
    samples = assembled(itertools.starmap(sampled, blocks), points)
    if windows and input.value.size:
        first, *others = samples.options
        for index, bound in range_bounds(input, Windows.joined(windows), first.value, mode):
            first.radius[index] = bound
            for other in others:
                other.value[index], other.radius[index] = first.value[index], bound
    shape = (*input.shape[:2], *grid.shape[1:-1])
    return _expected(samples, shape, disputed, locations=grid.value[:, None, ..., :2])


@op(
    draw=draw_backward,
    source="pytorch",
    outputs=("grad_input", "grad_grid"),
    unspecified=_UNPLACED,
    design=BACKWARD,
)
def grid_sample_backward(
    input: Bounded,
    grid: Bounded,
    grad_output: Bounded,
    *,
    mode: Mode = "bilinear",
    padding_mode: Padding = "zeros",
    align_corners: bool = False,
) -> tuple[Expected, Expected]:
    blocks = _coordinate_blocks(input, grid, mode, padding_mode, align_corners)
    if grad_output.shape != (*input.shape[:2], *grid.shape[1:-1]):
        raise InputError(f"grad_output of shape {list(grad_output.shape)} does not have the output's shape")
    batch, points, dimensions = grid.shape[0], math.prod(grid.shape[1:-1]), grid.shape[-1]
    grad_output = grad_output.reshape(*input.shape[:2], points)
    image, shares = Image(input), InputGradient(input.shape, grad_output, mode)
    lost, disputed_slopes = np.empty((batch, 1, points), bool), np.empty((batch, dimensions, points), bool)

    def differentiated(block: slice, coordinates: list[Coordinate]) -> tuple[slice, OneOf]:
        stencils = [STENCILS[mode](coordinate) for coordinate in coordinates]
        lost[..., block] = np.any([one.unspecified for one in coordinates], axis=0)
        disputed = np.any([disputed_sample(one, mode) for one in coordinates], axis=0)
        on_kink = np.concatenate([disputed_slope(one, mode) for one in coordinates[::-1]], axis=1)
        disputed_slopes[..., block] = disputed | on_kink
        shares.add(block, stencils, disputed)
        slopes = grid_gradient(Patch(image, stencils), coordinates, grad_output[..., block], mode)
        return block, slopes.map(lambda option: option.unspecified(lost[..., block]))

    slopes = assembled(itertools.starmap(differentiated, blocks), points)
    # A point without a specified place may add to any pixel of its item.
    total = shares.total().unspecified(lost.any(axis=(1, 2)).reshape(-1, *[1] * (len(input.shape) - 1)))
    centres = _pixel_centres(*(Axis(size, padding_mode, align_corners) for size in input.shape[:-3:-1]))
    grad_grid = slopes.map(lambda option: option.transpose(0, 2, 1))
    return (
        _expected(OneOf((total,)), input.shape, shares.disputed, locations=centres),
        _expected(grad_grid, grid.shape, disputed_slopes.mT, locations=grid.value[..., None, :2]),
    )


def coordinates_of(
    input: Bounded, grid: Bounded, mode: Mode, padding: Padding, align_corners: bool
) -> list[Coordinate]:
    """In the order of the input's axes, which is the reverse of the grid's x, y, z."""
    check_shapes(input.shape, grid.shape, mode)
    return _coordinates(input, _points(grid), mode, padding, align_corners)


def _coordinate_blocks(
    input: Bounded, grid: Bounded, mode: Mode, padding: Padding, align_corners: bool
) -> Iterator[tuple[slice, list[Coordinate]]]:
    check_shapes(input.shape, grid.shape, mode)
    points = _points(grid)
    return (
        (block, _coordinates(input, points[:, :, block], mode, padding, align_corners))
        for block in point_blocks(math.prod(input.shape[:2]), points.shape[2])
    )


def _points(grid: Bounded) -> Bounded:
    batch, *output, dimensions = grid.shape
    return grid.reshape(batch, 1, math.prod(output), dimensions)


def _coordinates(
    input: Bounded, points: Bounded, mode: Mode, padding: Padding, align_corners: bool
) -> list[Coordinate]:
    return [
        Coordinate(Axis(size, padding, align_corners), points[..., -1 - axis], pads_taps=mode == "bicubic")
        for axis, size in enumerate(input.shape[2:])
    ]


def _pixel_centres(*axes: Axis) -> Floats:
    lines = (axis.to_grid(np.arange(axis.size, dtype=np.float64)) for axis in axes)
    return np.stack(np.meshgrid(*lines), axis=-1)


def _expected(result: OneOf, shape: tuple[int, ...], disputed: Mask, *, locations: Floats) -> Expected:
    first = result.options[0]
    dtype = np.dtype(np.float64 if first.profile.storage == DOUBLE else np.float32)
    return replace(
        Expected.of(result.map(lambda option: option.reshape(*shape)), dtype),
        # The coordinate's rounding sets the error here, so a grade against Σ|w·x| would blame correct code.
        magnitude=None,
        disputed=np.broadcast_to(disputed, first.shape).reshape(shape),
        locations=np.broadcast_to(locations, (*shape, 2)),
    )
