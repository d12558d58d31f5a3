"""How much a convolution through Winograd's or Fourier's transform can lose. See docs/evidence/bounds.md."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from conformance.arrays import Floats
from conformance.bounds.profile import Profile

WINOGRAD_TAPS = 3
# F(m, 3) interpolates at the first m + 1 of these, and at infinity.
_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)
_WINOGRAD_PASSES = 6  # down and across, for the data, the kernel and the result
# A butterfly's twiddle is off by one rounding, and its complex product and sum by 4·√2.
_BUTTERFLY_ROUNDINGS = 1 + 4 * math.sqrt(2)
_FOURIER_TRANSFORMS = 3
_LEAST_FOURIER_SIDE = 32  # libraries pad a small plane up to a fixed tile


@dataclass(frozen=True)
class Loss:
    """In terms of the operands' sizes as the method sees them, and of the sum of their products."""

    roundings: float  # besides those of the sum over channels
    stores: int  # intermediate results that are kept in the storage format
    swell: float  # how much larger than those sizes an intermediate result can be
    leverage: float  # how much the later steps can magnify an underflow

    def relative(self, profile: Profile, addends: int) -> float:
        errors = [profile.accumulator.growth(self.roundings + addends)]
        if profile.storage != profile.accumulator:
            errors.append(profile.storage.growth(self.stores))
        if profile.multiplicand != profile.storage:
            errors.append(profile.multiplicand.growth(2))
        return math.hypot(*errors) if profile.is_typical else math.prod(1 + error for error in errors) - 1


def winograd_matrices(tile: int) -> tuple[Floats, Floats, Floats]:
    """Aᵀ, G and Bᵀ of F(tile, 3), with which a correlation is Aᵀ·((G·kernel) ⊙ (Bᵀ·data))."""
    points = np.array(_POINTS[: tile + 1], np.float64)
    others = [np.delete(points, index) for index in range(len(points))]
    divisors = np.prod(points[:, None] - others, axis=1, keepdims=True)

    def powers(count: int) -> Floats:
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    data = np.array([*([*np.poly(rest)[::-1], 0] for rest in others), np.poly(points)[::-1]])
    return powers(tile).T, powers(WINOGRAD_TAPS) / np.vstack([divisors, [1]]), data


@cache
def winograd_gains(tile: int, power: int = 1) -> Floats:
    """For each tap, the algorithm over absolute values, or squares, on data of size 1.

    A bound is for the tile's worst output, and a typical error for the average one.
    """
    result, kernel, data = (np.abs(matrix) ** power for matrix in winograd_matrices(tile))
    gains = (np.max if power == 1 else np.mean)((result * data.sum(axis=1)) @ kernel, axis=0)
    gains = np.maximum(gains, gains[::-1])  # the input's gradient turns the kernel round
    return np.outer(gains, gains)


@cache
def winograd_loss(tile: int) -> Loss:
    result, _, data = map(np.abs, winograd_matrices(tile))
    # A pass over n values rounds a constant, a product and n − 1 sums.
    roundings = 4 * (tile + WINOGRAD_TAPS) + 2 * (WINOGRAD_TAPS + 1)
    swells = data.sum(axis=1)
    return Loss(roundings, _WINOGRAD_PASSES + 1, swells.max() ** 2, (result @ swells).max() ** 2)


def fourier_loss(sides: tuple[int, ...]) -> Loss:
    """For a plane with these sides, which padding to a power of two at most doubles."""
    points = math.prod(max(2 * side, _LEAST_FOURIER_SIDE) for side in sides)
    stages = math.ceil(math.log2(points))
    # The spectra's complex product costs less than a stage, and so does the final scaling.
    roundings = (_FOURIER_TRANSFORMS * stages + 2) * _BUTTERFLY_ROUNDINGS
    return Loss(roundings, 2 * _FOURIER_TRANSFORMS + 1, points, points)
