"""A `grid_sample` written the way ports are, with a hook at each step where they go wrong."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.bounds import Bounded, OneOf, Profile
from conformance.bounds.pieces import joined
from conformance.frameworks.torch.mistakes.grid_sample.sums import Memory
from conformance.frameworks.torch.mistakes.grid_sample.taps import Line, Taps
from conformance.frameworks.torch.ops.grid_sample import coordinates_of
from conformance.judge.causes.catalogue import Result
from conformance.primitives.grid_sample.coordinates import Axis, Coordinate, Mode
from conformance.primitives.grid_sample.gradients import pixels_near
from conformance.primitives.grid_sample.stencils import STENCILS, A
from conformance.spec import Call

FORWARD, BACKWARD = BOTH = ("grid_sample", "grid_sample_backward")

# By mode: the steepest that a weight or its slope gets, and its absolute error in roundings.
_WEIGHT_ERRORS = {"nearest": (0.0, 0), "bilinear": (1.0, 4), "bicubic": (4.5, 68)}


def possible_pixels(coordinate: Coordinate) -> Floats:
    """The exact coordinate, the farthest that rounding moves it, and any whole or half pixel between."""
    pixel, error = coordinate.pixel, coordinate.error * ~coordinate.exact
    mark = np.rint(2 * pixel) / 2
    return np.stack([pixel, pixel - error, pixel + error, np.where(abs(mark - pixel) <= error, mark, pixel)])


def checked(axis: Axis, tap: Floats) -> Floats:
    return np.where((tap >= 0) & (tap < axis.size), tap, np.nan)


def _all_shares(places: Array) -> Mask:
    return np.ones((), bool)


@dataclass(frozen=True)
class Sampler:
    """The defaults are right."""

    pixels: Callable[[Coordinate], Floats] = possible_pixels
    pad: Callable[[Axis, Floats], tuple[Floats, Floats]] = Axis.padded
    floor: Callable[[Floats], Floats] = np.floor
    round: Callable[[Floats], Floats] = np.rint
    cubic_constant: float = A
    index: Callable[[Axis, Floats], Floats] = checked
    adjust: Callable[[Taps, Coordinate], Taps] = lambda taps, coordinate: taps
    components: Sequence[int] = (0, 1, 2)  # which of x, y and z the hooks above apply to
    within_plane: Callable[[Floats, int], Floats] | None = None
    kept: Callable[[Array], Mask] = _all_shares
    multiplies_all: bool = False

    def run(self, call: Call, profile: Profile) -> Result:
        """What the op returns, or None where the hooks change nothing."""
        arguments = call.arguments(profile)
        input, grid, mode = arguments["input"], arguments["grid"], arguments["mode"]
        if not input.value.size or not grid.value.size:
            return None
        coordinates = coordinates_of(input, grid, mode, arguments["padding_mode"], arguments["align_corners"])
        right = [Sampler().taps(coordinate, mode) for coordinate in coordinates]
        taps = [
            self.taps(coordinate, mode) if len(right) - 1 - axis in self.components else right[axis]
            for axis, coordinate in enumerate(coordinates)
        ]
        if all(map(Taps.equals, taps, right)) and not self.within_plane and self.kept is _all_shares:
            return None
        steepness, roundings = _WEIGHT_ERRORS[mode]
        lines = [
            Line(each, steepness * _drift(coordinate) + profile.storage.growth(roundings))
            for each, coordinate in zip(taps, coordinates, strict=True)
        ]
        memory = Memory(input, self.within_plane or (lambda offset, area: offset), self.multiplies_all)
        lost = np.any([coordinate.unspecified for coordinate in coordinates], axis=0)
        if call.name == FORWARD:
            shape = (*input.shape[:2], *grid.shape[1:-1])
            return _output(memory, lines).map(lambda option: option.unspecified(lost).reshape(*shape))

        gradient = arguments["grad_output"].reshape(*input.shape[:2], -1)
        grad_input = memory.scatter([line.hull() for line in lines], gradient, self.kept)
        if self.kept is not _all_shares:
            grad_input = grad_input.unspecified(_contested(input.shape, coordinates, taps, mode))
        grad_grid = _grid_gradient(memory, lines, coordinates, gradient)
        return (
            grad_input.unspecified(lost.any(axis=2).reshape(-1, *[1] * (len(input.shape) - 1))),
            grad_grid.map(lambda option: option.unspecified(lost[:, 0, :, None]).reshape(*grid.shape)),
        )

    def taps(self, coordinate: Coordinate, mode: Mode) -> Taps:
        axis, position = coordinate.axis, self.pixels(coordinate)
        if mode == "bicubic":
            tap = np.add.outer([-1, 0, 1, 2], self.floor(position))
            weight, slope = _cubic(position - tap[1], self.cubic_constant)
            tap, _ = self.pad(axis, tap)
        else:
            position, direction = self.pad(axis, position)
            if mode == "nearest":
                tap = self.round(position)[None]
                weight, slope = np.ones_like(tap), np.zeros_like(tap)
            else:
                tap = np.add.outer([0, 1], self.floor(position))
                weight = np.stack([tap[1] - position, position - tap[0]])
                slope = np.stack([-direction, direction])
        return self.adjust(Taps(self.index(axis, tap), weight, slope, position), coordinate)


def _drift(coordinate: Coordinate) -> Floats:
    """A mistaken port may read pixels even from where zeros padding puts them out of reach."""
    return coordinate.error if coordinate.axis.padding == "zeros" else coordinate.radius


def _cubic(t: Floats, a: float) -> tuple[Floats, Floats]:
    """The four weights and their slopes."""
    u = 1 - t
    weights = [
        a * t * u * u,
        ((a + 2) * t - a - 3) * t * t + 1,
        ((a + 2) * u - a - 3) * u * u + 1,
        a * u * t * t,
    ]
    inner = [(3 * (a + 2) * s - 2 * (a + 3)) * s for s in (t, u)]
    return np.stack(weights), np.stack([a * u * (u - 2 * t), inner[0], -inner[1], a * t * (2 * u - t)])


def _output(memory: Memory, lines: Sequence[Line]) -> OneOf:
    every_read = memory.multiplies_all or not np.isfinite(memory.image.value).all()
    sides = itertools.product(*(line.sides(every_read=every_read) for line in lines))
    return OneOf(tuple(option for axes in sides for option in memory.read(axes)))


def _grid_gradient(
    memory: Memory, lines: Sequence[Line], coordinates: Sequence[Coordinate], gradient: Bounded
) -> OneOf:
    hulls = [line.hull() for line in lines]
    is_finite = np.isfinite(memory.image.value)
    memory = Memory(memory.image.unspecified(~is_finite), memory.within_plane)
    components = [
        [
            (memory.read([*hulls[:axis], slopes, *hulls[axis + 1 :]])[0] * gradient).sum(1)
            * coordinates[axis].axis.scale
            for slopes in lines[axis].sides(slopes=True, every_read=not is_finite.all())
        ]
        for axis in reversed(range(len(lines)))
    ]
    options = (
        [sides[side % len(sides)] for sides in components] for side in range(max(map(len, components)))
    )
    return OneOf(tuple(joined(parts, partial(np.stack, axis=-1)) for parts in options))


def _contested(
    shape: tuple[int, ...], coordinates: Sequence[Coordinate], taps: Sequence[Taps], mode: Mode
) -> Mask:
    """The pixels where rounding decides which points write, if only a zero."""
    indices = (np.nan_to_num(each.indices, nan=-1) for each in taps)
    in_doubt = np.any([(index != index[:, :1]).any(axis=(0, 1)) for index in indices], axis=0)
    return pixels_near(shape, [STENCILS[mode](coordinate) for coordinate in coordinates], in_doubt)
