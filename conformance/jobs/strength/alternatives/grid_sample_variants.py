"""Correct ways to write `grid_sample`, in the input's own precision. `Port`'s fields choose among them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from conformance.arrays import Array

A = -0.75

COORDINATES: dict[str, Callable[[Array, int, bool], Array]] = {
    "textbook": lambda x, size, aligned: (x + 1) / 2 * (size - 1) if aligned else ((x + 1) * size - 1) / 2,
    "affine": lambda x, size, aligned: x * ((size - aligned) / 2) + (size - 1) / 2,
    "texture": lambda x, size, aligned: (x * 0.5 + 0.5) * (size - aligned) - (0 if aligned else 0.5),
    "expanded": lambda x, size, aligned: (x * (size - aligned) + size - 1) / 2,
    "fused": lambda x, size, aligned: (x.astype(float) * ((size - aligned) / 2) + (size - 1) / 2).astype(
        x.dtype
    ),
}


def mirror_by_fmod(offset: Array, span: int) -> tuple[Array, Array]:
    rest = np.fmod(np.abs(offset), 2 * span)
    return np.minimum(rest, 2 * span - rest), np.sign(offset) * np.sign(span - rest)


def mirror_by_floor(offset: Array, span: int) -> tuple[Array, Array]:
    rest = offset - np.floor(offset / (2 * span)) * (2 * span)
    return span - np.abs(rest - span), np.sign(span - rest)


def horner_weights(t: Array) -> list[Array]:
    def inner(s: Array) -> Array:
        return ((A + 2) * s - (A + 3)) * s * s + 1

    def outer(s: Array) -> Array:
        return ((A * s - 5 * A) * s + 8 * A) * s - 4 * A

    return [outer(t + 1), inner(t), inner(1 - t), outer(2 - t)]


def expanded_weights(t: Array) -> list[Array]:
    def inner(s: Array) -> Array:
        return 1 - (A + 3) * (s * s) + (A + 2) * (s * s * s)

    def outer(s: Array) -> Array:
        return -5 * A * (s * s) - 4 * A + 8 * A * s + A * (s * s * s)

    return [outer(t + 1), inner(t), inner(1 - t), outer(2 - t)]


def remainder_weights(t: Array) -> list[Array]:
    first, second, third, _ = horner_weights(t)
    return [first, second, third, 1 - first - second - third]


def cubic_slopes(t: Array) -> list[Array]:
    def inner(s: Array) -> Array:
        return 3 * (A + 2) * s * s - 2 * (A + 3) * s

    def outer(s: Array) -> Array:
        return 3 * A * s * s - 10 * A * s + 8 * A

    return [outer(t + 1), inner(t), -inner(1 - t), -outer(2 - t)]


@dataclass
class Taps:
    indices: list[Array]
    weights: list[Array]
    slopes: list[Array]
    fraction: Array


@dataclass
class Port:
    coordinate: str = "textbook"
    mirror: Callable[[Array, int], tuple[Array, Array]] = mirror_by_fmod
    cubic: Callable[[Array], list[Array]] = horner_weights
    nested: bool = False  # interpolates axis by axis, as a + (b − a)·t
    backwards: bool = False  # sums taps and points from the last to the first
    double: bool = False

    def grid_sample(
        self, input: Array, grid: Array, *, mode: str, padding_mode: str, align_corners: bool
    ) -> Array:
        with np.errstate(all="ignore"):
            image, axes = self.prepare(input, grid, mode, padding_mode, align_corners)
            output = self.blend(image, axes) if self.nested else self.add_up(image, axes)
            return np.moveaxis(output, -1, 1).astype(input.dtype)

    def grid_sample_backward(
        self,
        input: Array,
        grid: Array,
        grad_output: Array,
        *,
        mode: str,
        padding_mode: str,
        align_corners: bool,
    ) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            image, axes = self.prepare(input, grid, mode, padding_mode, align_corners)
            gradient = np.moveaxis(grad_output, 1, -1).astype(image.dtype)
            grad_image, grad_grid = np.zeros_like(image), np.zeros(grid.shape, image.dtype)
            for corner in self.corners(axes):
                indices = [axis.indices[tap] for axis, tap in zip(axes, corner, strict=True)]
                weights = [axis.weights[tap] for axis, tap in zip(axes, corner, strict=True)]
                self.scatter(grad_image, indices, reduce(np.multiply, weights)[..., None] * gradient)
                pixels = self.read(image, indices)
                for number, (axis, tap) in enumerate(zip(axes, corner, strict=True)):
                    if axis.slopes:
                        slope = reduce(
                            np.multiply, [*weights[:number], axis.slopes[tap], *weights[number + 1 :]]
                        )
                        grad_grid[..., -1 - number] += (pixels * slope[..., None] * gradient).sum(-1)
            grad_grid *= (np.array(input.shape[:1:-1], image.dtype) - align_corners) / 2
            return np.moveaxis(grad_image, -1, 1).astype(input.dtype), grad_grid.astype(input.dtype)

    def prepare(self, input: Array, grid: Array, *options: Any) -> tuple[Array, list[Taps]]:
        dtype = np.float64 if self.double else input.dtype
        components = np.moveaxis(grid.astype(dtype), -1, 0)[::-1]
        axes = [self.taps(x, size, *options) for x, size in zip(components, input.shape[2:], strict=True)]
        return np.moveaxis(input, 1, -1).astype(dtype), axes

    def taps(self, x: Array, size: int, mode: str, padding: str, aligned: bool) -> Taps:
        pixel = COORDINATES[self.coordinate](x, size, aligned)
        if mode == "bicubic":
            left = self.floor(pixel)
            indices = [self.pad(left + tap, size, padding, aligned)[0] for tap in (-1, 0, 1, 2)]
            return Taps(indices, self.cubic(pixel - left), cubic_slopes(pixel - left), pixel - left)
        pixel, direction = self.pad(pixel, size, padding, aligned)
        if mode == "nearest":
            return Taps([self.round(pixel)], [np.ones_like(pixel)], [], pixel)
        left = self.floor(pixel)
        return Taps([left, left + 1], [left + 1 - pixel, pixel - left], [-direction, direction], pixel - left)

    def floor(self, pixel: Array) -> Array:
        return np.floor(pixel)

    def round(self, pixel: Array) -> Array:
        return np.rint(pixel)

    def pad(self, pixel: Array, size: int, padding: str, aligned: bool) -> tuple[Array, Array]:
        direction = np.ones_like(pixel)
        if padding == "zeros":
            return pixel, direction
        if padding == "reflection" and size > aligned:
            start = 0 if aligned else -0.5
            pixel, direction = self.mirror(pixel - start, size - aligned)
            pixel = pixel + start
        return np.clip(pixel, 0, size - 1), direction * ((pixel > 0) & (pixel < size - 1))

    def locate(self, image: Array, indices: Sequence[Array]) -> tuple[tuple[Array, ...], Array]:
        sizes = image.shape[1:-1]
        inside = np.all([(i >= 0) & (i < size) for i, size in zip(indices, sizes, strict=True)], axis=0)
        item = np.indices(inside.shape)[0]
        return (item, *(np.where(inside, index, 0).astype(int) for index in indices)), inside

    def read(self, image: Array, indices: Sequence[Array]) -> Array:
        place, inside = self.locate(image, indices)
        return np.where(inside[..., None], image[place], 0)

    def scatter(self, image: Array, indices: Sequence[Array], shares: Array) -> None:
        place, inside = self.locate(image, indices)
        order = slice(None, None, -1 if self.backwards else 1)
        np.add.at(image, tuple(index[inside][order] for index in place), shares[inside][order])

    def corners(self, axes: Sequence[Taps]) -> list[tuple[int, ...]]:
        corners = list(itertools.product(*(range(len(axis.indices)) for axis in axes)))
        return corners[::-1] if self.backwards else corners

    def add_up(self, image: Array, axes: Sequence[Taps]) -> Array:
        total = np.zeros((), image.dtype)
        for corner in self.corners(axes):
            weight = reduce(np.multiply, (axis.weights[tap] for axis, tap in zip(axes, corner, strict=True)))
            indices = [axis.indices[tap] for axis, tap in zip(axes, corner, strict=True)]
            total = total + weight[..., None] * self.read(image, indices)
        return total

    def blend(self, image: Array, axes: Sequence[Taps], chosen: Sequence[Array] = ()) -> Array:
        if not axes:
            return self.read(image, chosen)
        axis, *rest = axes
        rows = [self.blend(image, rest, (*chosen, index)) for index in axis.indices]
        if len(rows) == 2:
            return rows[0] + (rows[1] - rows[0]) * axis.fraction[..., None]
        return reduce(
            np.add, (row * weight[..., None] for row, weight in zip(rows, axis.weights, strict=True))
        )


CORRECT = {
    "textbook": Port(),
    "lerps": Port("affine", mirror_by_floor, expanded_weights, nested=True),
    "backwards": Port("texture", mirror_by_floor, remainder_weights, backwards=True),
    "expanded": Port("expanded", cubic=expanded_weights),
    "fused": Port("fused", nested=True, backwards=True),
    "double": Port(double=True),
}
