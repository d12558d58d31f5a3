"""Seeded test data, the same on every machine and NumPy version.

Everything derives from PCG64's raw bits by IEEE arithmetic alone: `Generator`'s methods may change
their streams, and `exp` or `log` may differ in the last bit, which would make goldens stale.
"""

import hashlib
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from conformance.arrays import Array, Floats, Mask
from conformance.errors import InputError

MAX_ELEMENTS = 1 << 24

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
        order = np.argsort(self.bits([max(count, len(candidates))]), kind="stable")[:count]
        return candidates[order % len(candidates)].reshape(shape)

    def values(self, pattern: Pattern, shape: Dims, dtype: DTypeLike = np.float32) -> Array:
        return np.asarray(_PATTERNS[pattern](self, shape)).astype(dtype)


def companion(pattern: Pattern) -> Pattern:
    """The pattern for the weights or gradients that go with data of `pattern`."""
    return pattern if pattern in ("exact", "constant") else "normal"


def _nonfinite(draw: Draw, shape: Dims) -> Floats:
    # Few enough that most windows and sums stay finite, and show what leaks into them.
    values = draw.normal(shape)
    count = min(max(values.size // 16, 3), 12, values.size)
    places = np.argsort(draw.bits([values.size]), kind="stable")[:count]
    values.flat[places] = draw.choice([count], [np.nan, np.inf, -np.inf])
    return values


_PATTERNS: dict[Pattern, Callable[[Draw, Dims], Any]] = {
    "normal": Draw.normal,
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
}
