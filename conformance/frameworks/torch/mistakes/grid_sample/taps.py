"""Along one axis: the pixels that a port reads, wherever rounding puts its coordinate."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from conformance.arrays import Floats, Mask


class Taps(NamedTuple):
    """Arrays shaped (taps, sides, batch, 1, points). Side 0 is that of exact arithmetic."""

    indices: Floats  # NaN reads a zero
    weight: Floats
    slope: Floats  # the weight's derivative
    position: Floats  # where the sample is taken, without the first axis

    def where(self, kept: Mask) -> "Taps":
        return self._replace(indices=np.where(kept, self.indices, np.nan))

    def equals(self, other: "Taps") -> bool:
        return all(np.array_equal(a, b, equal_nan=True) for a, b in zip(self[:3], other[:3], strict=True))


class Weights(NamedTuple):
    """One side's, shaped (taps, batch, 1, points)."""

    indices: Floats
    value: Floats
    error: Floats


@dataclass(frozen=True, eq=False)
class Line:
    taps: Taps
    error: Floats  # of a weight or a slope, away from any jump

    def sides(self, *, slopes: bool = False, every_read: bool = False) -> list[Weights]:
        """The nominal side and those past a jump, or with `every_read` all that read other pixels."""
        values = self.taps.slope if slopes else self.taps.weight
        error = np.broadcast_to(self.error, values[:, 0].shape)
        first, *others = (
            Weights(self.taps.indices[:, side], values[:, side], error) for side in range(values.shape[1])
        )
        kept = [first]
        for other in others:
            if np.array_equal(other.indices, first.indices, equal_nan=True):
                differs = bool((np.abs(other.value - first.value) > error).any())
            else:
                differs = every_read or bool((_gaps(first, other) > self.error).any())
            if differs:
                kept.append(other)
        return kept

    def hull(self) -> Weights:
        """The nominal weights, with errors that cover every side."""
        first, *others = self.sides()
        index, error, added = [first.indices], first.error, []
        for other in others:
            own, new = np.split(_gaps(first, other), 2)
            error = np.maximum(error, first.error + own)
            is_new = ~(other.indices[:, None] == first.indices).any(axis=1)
            index.append(np.where(is_new, other.indices, np.nan))
            added.append(new + other.error)
        value = np.concatenate([first.value, *map(np.zeros_like, added)])
        return Weights(np.concatenate(index), value, np.concatenate([error, *added]))


def _gaps(first: Weights, second: Weights) -> Floats:
    """For each tap of either, how much the two differ in the weight of its pixel."""
    index, signed = (
        np.concatenate([first.indices, second.indices]),
        np.concatenate([first.value, -second.value]),
    )
    return np.abs(((index[:, None] == index) * signed).sum(axis=1))
