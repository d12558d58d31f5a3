"""Conversions between binary floating-point formats, by integer arithmetic on their bits.

No library's cast takes part, since those are what is being tested.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from conformance.arrays import Array

# `tensorrt` is the rule of TensorRT's Caffe parser: ties go away from zero, and a NaN keeps only
# the payload bits that fit, so one that has none of them becomes infinite.
Rounding = Literal["ieee", "tensorrt"]
WeightType = Literal["float32", "float16"]


@dataclass(frozen=True)
class Layout:
    """A format's fields. A *code* is a value's bits without the sign, so codes sort as magnitudes do."""

    name: str
    fraction_bits: int

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        if self.name == "bfloat16":
            import ml_dtypes  # only when needed: importing it takes over a second

            return np.dtype(ml_dtypes.bfloat16)
        return np.dtype(self.name)

    @cached_property
    def unsigned(self) -> np.dtype[Any]:
        return np.dtype(f"u{self.dtype.itemsize}")

    @property
    def sign_bit(self) -> int:
        return 1 << (8 * self.dtype.itemsize - 1)

    @property
    def min_normal(self) -> int:
        return 1 << self.fraction_bits

    @property
    def infinity(self) -> int:
        return self.sign_bit - self.min_normal

    @property
    def bias(self) -> int:
        return self.infinity >> (self.fraction_bits + 1)

    def codes(self, x: Array) -> Array:
        return (x.view(self.unsigned) & (self.sign_bit - 1)).astype(np.int64)

    def negative(self, x: Array) -> Array:
        return x.view(self.unsigned) >= self.sign_bit

    def values(self, codes: ArrayLike, negative: ArrayLike = False) -> Array:
        signs = np.asarray(negative).astype(self.unsigned) * self.unsigned.type(self.sign_bit)
        return np.asarray(np.asarray(codes).astype(self.unsigned) | signs).view(self.dtype)

    def split(self, codes: Array) -> tuple[Array, Array]:
        """The unbiased exponent, and the significand as an integer with its hidden bit."""
        field = np.maximum(codes >> self.fraction_bits, 1)
        return field - self.bias, codes - ((field - 1) << self.fraction_bits)


FLOAT16 = Layout("float16", 10)
BFLOAT16 = Layout("bfloat16", 7)
FLOAT32 = Layout("float32", 23)
FLOAT64 = Layout("float64", 52)
LAYOUTS = {layout.name: layout for layout in (FLOAT16, BFLOAT16, FLOAT32, FLOAT64)}


def narrow(x: Array, target: Layout, rounding: Rounding = "ieee") -> Array:
    """Round once, to the nearest value of a format with fewer bits."""
    source = LAYOUTS[x.dtype.name]
    codes = source.codes(x)
    exponent, significand = source.split(codes)
    field = exponent + target.bias
    surplus = source.fraction_bits - target.fraction_bits
    # A subnormal result drops further bits; two past the significand's length, all are below a tie.
    dropped = np.minimum(surplus + np.maximum(1 - field, 0), source.fraction_bits + 2)
    kept = significand >> dropped
    rest, tie = significand - (kept << dropped), 1 << (dropped - 1)
    tie_goes_up = True if rounding == "tensorrt" else kept % 2 == 1
    kept = kept + ((rest > tie) | ((rest == tie) & tie_goes_up))
    # The hidden bit, and a carry out of the fraction, add to the exponent field.
    rounded = np.minimum((np.maximum(field - 1, 0) << target.fraction_bits) + kept, target.infinity)

    quiet_bit = 0 if rounding == "tensorrt" else target.min_normal >> 1
    nan = target.infinity | quiet_bit | ((codes - source.infinity) >> surplus)
    return target.values(np.where(codes > source.infinity, nan, rounded), source.negative(x))


def widen(x: Array, target: Layout = FLOAT32) -> Array:
    """The same values in a format that holds them all."""
    source = LAYOUTS[x.dtype.name]
    codes = source.codes(x)
    exponent, significand = source.split(codes)
    field = exponent + target.bias
    surplus = target.fraction_bits - source.fraction_bits
    # A subnormal moves up until it has a hidden bit, or is subnormal in the target too.
    length = np.searchsorted(1 << np.arange(source.fraction_bits + 1), significand, side="right")
    shift = np.minimum(source.fraction_bits + 1 - length, field - 1)
    finite = ((field - shift - 1) << target.fraction_bits) + (significand << (shift + surplus))

    nonfinite = target.infinity | ((codes - source.infinity) << surplus)
    widened = np.select([codes == 0, codes >= source.infinity], [0, nonfinite], finite)
    return target.values(widened, source.negative(x))


def ties(source: Layout, target: Layout) -> Array:
    """The source's codes halfway between each finite target code and the next; the last overflows."""
    steps = source.codes(widen(target.values(np.arange(target.infinity)), source))
    # The largest value's step is as wide as the one before it. Source codes are evenly spaced within
    # any step but the first, which starts at zero: half of that is one exponent less.
    widths = np.diff(steps)
    midpoints = steps + np.append(widths, widths[-1]) // 2
    if steps[1] > source.min_normal:
        midpoints[0] = steps[1] - source.min_normal
    return midpoints
