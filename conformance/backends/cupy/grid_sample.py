import math
from typing import NamedTuple

from conformance.backends.cupy.runtime import DeviceArray, empty, launch, zeros

_TAPS = {"nearest": 1, "bilinear": 2, "bicubic": 4}
_REALS = {"float32": "float", "float64": "double"}


class Volume(NamedTuple):
    channels: int
    depth: int
    height: int
    width: int


def grid_sample(
    input: DeviceArray, grid: DeviceArray, *, mode: str, padding_mode: str, align_corners: bool
) -> DeviceArray:
    output = empty((*input.shape[:2], *grid.shape[1:-1]), input.dtype)
    _for_each_point("forward", input, grid, [output], mode, padding_mode, align_corners)
    return output


def grid_sample_backward(
    input: DeviceArray,
    grid: DeviceArray,
    grad_output: DeviceArray,
    *,
    mode: str,
    padding_mode: str,
    align_corners: bool,
) -> tuple[DeviceArray, DeviceArray]:
    gradients = zeros(input.shape, input.dtype), empty(grid.shape, grid.dtype)
    _for_each_point("backward", input, grid, [grad_output, *gradients], mode, padding_mode, align_corners)
    return gradients


def _for_each_point(
    kernel: str,
    input: DeviceArray,
    grid: DeviceArray,
    others: list[DeviceArray],
    mode: str,
    padding: str,
    align_corners: bool,
) -> None:
    batch, *plane, axes = grid.shape
    points = math.prod(plane)
    volume = Volume(input.shape[1], input.shape[2] if axes == 3 else 1, *input.shape[-2:])
    instance = f"grid_sample.{kernel}<{_REALS[input.dtype.name]}, {axes}, {_TAPS[mode]}>"
    launch(instance, batch * points, input, grid, *others, volume, points, padding, align_corners)
