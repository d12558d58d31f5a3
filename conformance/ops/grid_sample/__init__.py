"""PyTorch's `grid_sample` and its gradients. docs/grid-sample.md gives the tiers and derives the bound."""

import math
from dataclasses import replace

import numpy as np

from conformance.arrays import Floats, Mask
from conformance.bounds import Bounded, Expected, OneOf
from conformance.bounds.profile import DOUBLE
from conformance.errors import InputError
from conformance.ops.grid_sample.coordinates import Axis, Coordinate, Mode, Padding
from conformance.ops.grid_sample.gradients import grid_gradient, input_gradient, pixels_near
from conformance.ops.grid_sample.points import check_shapes, draw_backward, draw_forward
from conformance.ops.grid_sample.sampling import Patch
from conformance.ops.grid_sample.stencils import STENCILS
from conformance.ops.grid_sample.tiers import disputed_sample, disputed_slope
from conformance.ops.spec import op


@op(draw=draw_forward, source="pytorch")
def grid_sample(
    input: Bounded,
    grid: Bounded,
    *,
    mode: Mode = "bilinear",
    padding_mode: Padding = "zeros",
    align_corners: bool = False,
) -> Expected:
    coordinates = coordinates_of(input, grid, mode, padding_mode, align_corners)
    patch = Patch(input, [STENCILS[mode](coordinate) for coordinate in coordinates])
    return _expected(
        patch.picked() if mode == "nearest" else patch.interpolated(),
        shape=(*input.shape[:2], *grid.shape[1:-1]),
        unspecified=np.any([coordinate.unspecified for coordinate in coordinates], axis=0),
        disputed=np.any([disputed_sample(coordinate, mode) for coordinate in coordinates], axis=0),
        locations=grid.value[:, None, ..., :2],
    )


@op(draw=draw_backward, source="pytorch", outputs=("grad_input", "grad_grid"))
def grid_sample_backward(
    input: Bounded,
    grid: Bounded,
    grad_output: Bounded,
    *,
    mode: Mode = "bilinear",
    padding_mode: Padding = "zeros",
    align_corners: bool = False,
) -> tuple[Expected, Expected]:
    coordinates = coordinates_of(input, grid, mode, padding_mode, align_corners)
    if grad_output.shape != (*input.shape[:2], *grid.shape[1:-1]):
        raise InputError(f"grad_output of shape {list(grad_output.shape)} does not have the output's shape")
    grad_output = grad_output.reshape(*input.shape[:2], math.prod(grid.shape[1:-1]))
    stencils = [STENCILS[mode](coordinate) for coordinate in coordinates]
    unspecified = np.any([coordinate.unspecified for coordinate in coordinates], axis=0)[:, 0, :, None]
    disputed = np.any([disputed_sample(coordinate, mode) for coordinate in coordinates], axis=0)
    on_kink = np.stack([disputed_slope(coordinate, mode)[:, 0] for coordinate in coordinates[::-1]], axis=-1)
    grad_input = _expected(
        OneOf((input_gradient(input.shape, stencils, grad_output, mode),)),
        shape=input.shape,
        # A point without a specified place may add to any pixel of its item.
        unspecified=unspecified.any(axis=(1, 2)).reshape(-1, *[1] * (len(input.shape) - 1)),
        disputed=pixels_near(input.shape, stencils, disputed),
        locations=_pixel_centres(coordinates[-1].axis, coordinates[-2].axis),
    )
    grad_grid = _expected(
        grid_gradient(Patch(input, stencils), coordinates, grad_output, mode),
        shape=grid.shape,
        unspecified=unspecified,
        disputed=disputed[:, 0, :, None] | on_kink,
        locations=grid.value[..., None, :2],
    )
    return grad_input, grad_grid


def coordinates_of(
    input: Bounded, grid: Bounded, mode: Mode, padding: Padding, align_corners: bool
) -> list[Coordinate]:
    """In the order of the input's axes, which is the reverse of the grid's x, y, z."""
    check_shapes(input.shape, grid.shape, mode)
    batch, *output, dimensions = grid.shape
    points = grid.reshape(batch, 1, math.prod(output), dimensions)
    return [
        Coordinate(Axis(size, padding, align_corners), points[..., -1 - axis], pads_taps=mode == "bicubic")
        for axis, size in enumerate(input.shape[2:])
    ]


def _pixel_centres(*axes: Axis) -> Floats:
    lines = (axis.to_grid(np.arange(axis.size, dtype=np.float64)) for axis in axes)
    return np.stack(np.meshgrid(*lines), axis=-1)


def _expected(
    result: OneOf, *, shape: tuple[int, ...], unspecified: Mask, disputed: Mask, locations: Floats
) -> Expected:
    first = result.options[0]
    dtype = np.dtype(np.float64 if first.profile.storage == DOUBLE else np.float32)
    return replace(
        Expected.of(result.map(lambda option: option.unspecified(unspecified).reshape(*shape)), dtype),
        # The coordinate's rounding sets the error here, so a grade against Σ|w·x| would blame correct code.
        magnitude=None,
        disputed=np.broadcast_to(disputed, first.shape).reshape(shape),
        locations=np.broadcast_to(locations, (*shape, 2)),
    )
