"""Seeded test data, the same on every machine and NumPy version.

Everything derives from PCG64's raw bits by IEEE arithmetic alone: `Generator`'s methods may change
their streams, and `exp` or `log` may differ in the last bit, which would make goldens stale.
"""

import hashlib
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from conformance.arrays import Array, Floats, Mask
from conformance.errors import InputError

MAX_ELEMENTS = 1 << 24
_FEW, _TABLE = 1 << 11, 1 << 16

Pattern = Literal[
    "normal",
    "negative",
    "positive",
    "tiny",
    "subnormal",
    "large",
    "huge",
    "lowest",
    "mixed",
    "constant",
    "close",
    "exact",
    "nonfinite",
    "spikes",
    "rectified",
]
Dims = Sequence[int]


def check_size(shape: Dims) -> None:
    if max(math.prod(shape), *shape, 0) > MAX_ELEMENTS:
        raise InputError(f"a tensor of shape {list(shape)} is past the limit of {MAX_ELEMENTS:,} elements")


class Draw:
    def __init__(self, key: str) -> None:
        self._bits = np.random.PCG64(int.from_bytes(hashlib.sha256(key.encode()).digest()))

    def bits(self, shape: Dims) -> Array:
        check_size(shape)
        return self._bits.random_raw(math.prod(shape)).reshape(shape)

    def uniform(self, shape: Dims, low: float = 0.0, high: float = 1.0) -> Floats:
        return low + (high - low) * ((self.bits(shape) >> np.uint64(11)) * 2.0**-53)

    def normal(self, shape: Dims) -> Floats:
        """Bell-shaped with unit variance: the sum of four uniform draws."""
        return (sum((self.uniform(shape) for _ in range(3)), self.uniform(shape)) - 2) * math.sqrt(3)

    def integers(self, shape: Dims, low: int, high: int) -> Array:
        """From `low` to `high`, both included."""
        return (self.bits(shape) % np.uint64(high - low + 1)).astype(np.int64) + low

    def chance(self, shape: Dims, probability: float) -> Mask:
        return self.uniform(shape) < probability

    def choice(self, shape: Dims, among: ArrayLike) -> Array:
        """Random picks in which every candidate turns up, if there is room for all."""
        candidates = np.asarray(among)
        count = math.prod(shape)
        order = np.argsort(self.bits([max(count, len(candidates))]))[:count]
        return candidates[order % len(candidates)].reshape(shape)

    def values(self, pattern: Pattern, shape: Dims, dtype: DTypeLike = np.float32) -> Array:
        return np.asarray(_PATTERNS[pattern](self, shape)).astype(dtype)

    def weights(self, pattern: Pattern, shape: Dims, terms: int) -> Array:
        """For sums of that many terms."""
        return self.values(pattern, shape)


class QuickDraw(Draw):
    """For generated cases, which are large, and which no golden ties to `Draw`'s values."""

    def weights(self, pattern: Pattern, shape: Dims, terms: int) -> Array:
        """Scaled by a power of two, so that a long sum neither saturates an activation nor hides a bias."""
        return self.values(pattern, shape) * np.float32(0.5 ** (terms.bit_length() // 2))

    def normal(self, shape: Dims) -> Floats:
        return self._picked(shape, _normal_table(np.dtype(np.float64)))

    def values(self, pattern: Pattern, shape: Dims, dtype: DTypeLike = np.float32) -> Array:
        if pattern == "normal":
            return self._picked(shape, _normal_table(np.dtype(dtype)))
        return super().values(pattern, shape, dtype)

    def choice(self, shape: Dims, among: ArrayLike) -> Array:
        candidates, count = np.asarray(among), math.prod(shape)
        if count == len(candidates) or max(count, len(candidates)) <= _FEW:
            return super().choice(shape, candidates)
        return self._picked(shape, candidates)

    def integers(self, shape: Dims, low: int, high: int) -> Array:
        if high - low < _FEW:
            return self._picked(shape, np.arange(low, high + 1))
        return super().integers(shape, low, high)

    def _picked(self, shape: Dims, table: Array) -> Array:
        """Through 2¹⁶ of its entries, a block at a time, since the indices are larger than the result."""
        check_size(shape)
        if math.prod(shape) < _FEW or len(table) > _TABLE:
            return np.asarray(table[super().integers(shape, 0, len(table) - 1)])
        table, picks = (
            np.tile(table, -(-_TABLE // len(table))) if len(table) < _TABLE else table,
            np.empty(shape, table.dtype),
        )
        for start in range(0, picks.size, _TABLE):
            block = picks.reshape(-1)[start : start + _TABLE]
            indices = self.bits([len(block) // 4 + 1]).astype("<u8", copy=False).view("<u2")
            table.take(indices[: len(block)], out=block, mode="wrap")
        return picks


@cache
def _normal_table(dtype: np.dtype[Any]) -> Array:
    return Draw("normal").normal([_TABLE]).astype(dtype)


def companion(pattern: Pattern) -> Pattern:
    """The pattern for the weights or gradients that go with data of `pattern`."""
    return pattern if pattern in ("exact", "constant") else "normal"


def _nonfinite(draw: Draw, shape: Dims) -> Floats:
    # Few enough that most windows and sums stay finite, and show what leaks into them.
    values = draw.normal(shape)
    count = min(max(values.size // 16, 3), 12, values.size)
    places = np.argsort(draw.bits([values.size]))[:count]
    values.flat[places] = draw.choice([count], [np.nan, np.inf, -np.inf])
    return values


def _spikes(draw: Draw, shape: Dims) -> Floats:
    """Each line along the longest axis has a peak past where exp overflows: at its end, or else anywhere."""
    values = draw.normal(shape)
    if values.size > 1:
        lines = np.moveaxis(values, np.argmax(shape), -1)
        ends = (*lines.shape[:-1], 1)
        is_late = np.arange(math.prod(ends)).reshape(ends) % 2 == 0
        places = np.where(is_late, -1, draw.integers(ends, 0, max(shape) - 1))
        np.put_along_axis(lines, places - 1, draw.uniform(ends, -60, -40), -1)
        np.put_along_axis(lines, places, draw.uniform(ends, 100, 130), -1)
    return values


_PATTERNS: dict[Pattern, Callable[[Draw, Dims], Any]] = {
    "normal": lambda draw, shape: draw.normal(shape),
    "negative": lambda draw, shape: draw.uniform(shape, -4, -0.125),
    "positive": lambda draw, shape: draw.uniform(shape, 0, 255),
    "tiny": lambda draw, shape: draw.normal(shape) * 1e-12,
    "subnormal": lambda draw, shape: draw.normal(shape) * 2.0**-128,
    # Past float16's range, and past the usual stand-ins for infinity.
    "large": lambda draw, shape: draw.normal(shape) * 1e6,
    "huge": lambda draw, shape: draw.normal(shape) * 1e33,
    "lowest": lambda draw, shape: draw.uniform(shape, -3e38, -2e38),
    "mixed": lambda draw, shape: np.ldexp(draw.normal(shape), draw.integers(shape, -12, 12)),
    "constant": lambda draw, shape: np.full(draw.bits(shape).shape, draw.uniform([1], 0.1, 1)[0]),
    # Within a few ulps of each other, so that a comparison needs every bit.
    "close": lambda draw, shape: 1.5 + draw.integers(shape, 0, 15) * 2.0**-23,
    # Never zero, so that each dropped term shows.
    "exact": lambda draw, shape: draw.integers(shape, 1, 4) * (2 * draw.integers(shape, 0, 1) - 1),
    "nonfinite": _nonfinite,
    "spikes": _spikes,
    # Runs of zeros, as after a rectifier, which kernels skip.
    "rectified": lambda draw, shape: np.maximum(draw.normal(shape) - 0.5, 0),
}
