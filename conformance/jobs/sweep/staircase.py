"""The right half for every float32, as a staircase over the bit patterns. It takes no cast to build."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from conformance.arrays import Array, Mask
from conformance.frameworks.float16.rounding import FLOAT16, FLOAT32, Rounding, ties

PATTERNS = 1 << 32
ANY_NAN = FLOAT16.sign_bit - 1


@dataclass(frozen=True, eq=False)
class Staircase:
    """Steps in order of their first pattern. Each tie is a step of its own, and so is infinity."""

    starts: Array
    halves: Array  # the right bits
    is_tie: Mask

    def steps_of(self, patterns: Array) -> Array:
        return np.searchsorted(self.starts, patterns, side="right") - 1


@cache
def staircase(rounding: Rounding) -> Staircase:
    halfway = ties(FLOAT32, FLOAT16)
    below = np.arange(halfway.size)
    at_tie = below + 1 if rounding == "tensorrt" else below + below % 2
    lowest_payload = 1 << (FLOAT32.fraction_bits - FLOAT16.fraction_bits) if rounding == "tensorrt" else 1
    finite_starts = np.stack([halfway, halfway + 1], axis=1).ravel()
    starts = np.r_[0, finite_starts, FLOAT32.infinity, FLOAT32.infinity + lowest_payload]
    halves = np.r_[0, np.stack([at_tie, below + 1], axis=1).ravel(), FLOAT16.infinity, ANY_NAN]
    return Staircase(
        np.r_[starts, starts + FLOAT32.sign_bit],
        np.r_[halves, halves + FLOAT16.sign_bit].astype(np.uint16),
        np.tile(np.isin(starts, halfway), 2),
    )
