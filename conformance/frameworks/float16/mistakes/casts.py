"""Mistakes in converting to and from the 16-bit formats."""

from dataclasses import replace

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.bounds import Expected
from conformance.frameworks.float16.rounding import BFLOAT16, FLOAT16, FLOAT32, LAYOUTS, Rounding, narrow
from conformance.judge.causes.catalogue import Result, Right, mistake

TO_HALF = ("to_float16", "float64_to_float16")
NARROWING = (*TO_HALF, "to_bfloat16")
WIDENING = ("from_float16", "from_bfloat16")
_HALF_MAX = 65504.0


@mistake(*NARROWING)
def half_truncate(right: Right, x: Array) -> Result:
    """Discards the low bits instead of rounding.

    Round to the nearest value, with ties to even.
    """
    nearest: Expected = right()
    toward_zero = _truncated(x, nearest)
    # Beyond the exponent's range, shifts give an infinity and a rounding mode the largest value.
    out_of_range = np.abs(x) >= np.exp2(LAYOUTS[nearest.dtype.name].bias + 1.0)
    return _changed(nearest, ~np.isnan(x), np.where(out_of_range, nearest.value, toward_zero), toward_zero)


@mistake("to_float16", "to_bfloat16")
def half_tail_truncates(right: Right, x: Array) -> Result:
    """Rounds whole vectors of 8, but truncates the elements that remain.

    Round in the scalar loop too.
    """
    nearest: Expected = right()
    tail = np.arange(x.size).reshape(x.shape) >= x.size - x.size % 8
    return _changed(nearest, tail & np.isfinite(nearest.value), _truncated(x, nearest))


@mistake(*NARROWING)
def half_tie_away(right: Right, x: Array) -> Result:
    """Adds half a step and truncates, so ties go away from zero.

    Round a tie to the even neighbour.
    """
    nearest: Expected = right()
    return _changed(nearest, ~np.isnan(x), narrow(x, LAYOUTS[nearest.dtype.name], "tensorrt"))


@mistake("to_float16", "convert_weights", "default_weights")
def half_rounding_ignored(right: Right, rounding: Rounding) -> Result:
    """Converts as IEEE 754 does even where `rounding` is "tensorrt".

    There, round ties away from zero, and let a NaN keep only its high payload bits.
    """
    return right(rounding="ieee") if rounding == "tensorrt" else None


@mistake(*TO_HALF)
def half_carry_lost(right: Right, x: Array) -> Result:
    """Masks the fraction after rounding it, so a value that rounds up to a power of two is halved.

    Let the carry run into the exponent.
    """
    nearest: Expected = right()
    codes = FLOAT16.codes(nearest.rounded())
    carries = (codes % FLOAT16.min_normal == 0) & (np.abs(nearest.value) > np.abs(x)) & (np.abs(x) < 2.0**16)
    lost = FLOAT16.values(codes - FLOAT16.min_normal, np.signbit(x))
    # Subnormals have a branch of their own, which may be right.
    return _changed(nearest, carries, np.where(codes > FLOAT16.min_normal, lost, nearest.value), lost)


@mistake(*NARROWING, *WIDENING)
def half_flush(right: Right, x: Array) -> Result:
    """Turns subnormals into zero.

    Convert them too: they have no hidden bit, and the exponent of the smallest normal value.
    """
    nearest: Expected = right()
    short = LAYOUTS[x.dtype.name if x.itemsize == 2 else nearest.dtype.name]
    value, least = x.astype(np.float64), 2.0 ** (1 - short.bias)
    after_rounding = nearest.value * (np.abs(nearest.value) >= least)
    return _changed(nearest, np.abs(value) < least, value * 0, after_rounding)


@mistake(*TO_HALF)
def half_underflow_early(right: Right, x: Array) -> Result:
    """Gives zero for all below the smallest subnormal, 2^-24.

    Round up to it from above 2^-25.
    """
    return _changed(right(), np.abs(x) < 2.0**-24, x * 0)


@mistake(*TO_HALF)
def half_sticky_lost(right: Right, x: Array) -> Result:
    """Forgets the bits that it shifts out for a subnormal result, so a value just past a tie is a tie.

    Keep a sticky bit: the OR of all that were shifted out.
    """
    step = 2.0 ** (1 - FLOAT16.bias - LAYOUTS[x.dtype.name].fraction_bits)
    return right(x=np.where(np.abs(x) < 2.0**-14, np.trunc(x / step) * step, x))


@mistake(*TO_HALF)
def half_overflow_edge(right: Right, x: Array) -> Result:
    """Gives an infinity for all above 65504.

    Round first: all below 65520 gives 65504.
    """
    return _changed(right(), np.abs(x) > _HALF_MAX, x * np.inf)


@mistake(*TO_HALF)
def half_saturates(right: Right, x: Array) -> Result:
    """Gives 65504 for values that are too large.

    Give an infinity from 65520 on.
    """
    largest = np.copysign(_HALF_MAX, x)
    return _changed(right(), np.abs(x) > _HALF_MAX, np.where(np.isinf(x), x, largest), largest)


@mistake(*NARROWING)
def half_nan_to_inf(right: Right, x: Array) -> Result:
    """Shifts a NaN's payload down, so one with only low bits becomes an infinity.

    Set the quiet bit of every NaN.
    """
    nearest: Expected = right()
    return _changed(nearest, np.isnan(x), narrow(x, LAYOUTS[nearest.dtype.name], "tensorrt"))


@mistake("to_bfloat16")
def half_nan_rounded(right: Right, x: Array) -> Result:
    """Rounds the bits of a NaN like any others, which can leave an infinity or a zero.

    Test for NaN before adding the rounding bias.
    """
    bits = x.view(np.uint32)
    rounded = ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)
    return _changed(right(), np.isnan(x), rounded.view(BFLOAT16.dtype))


@mistake(*NARROWING, *WIDENING)
def half_zero_unsigned(right: Right) -> Result:
    """Returns +0 for every zero result.

    Copy the sign bit, also for zeros and for values that underflow.
    """
    nearest: Expected = right()
    return _changed(nearest, nearest.value == 0, np.zeros(()))


@mistake("float64_to_float16")
def half_double_round(right: Right, x: Array) -> Result:
    """Goes through float32, so a value just beside a tie is rounded twice.

    Round once, from the float64's own bits.
    """
    return right(x=narrow(x, FLOAT32))


@mistake("from_float16")
def half_hidden_bit(right: Right, x: Array) -> Result:
    """Widens a subnormal as if it had a hidden bit.

    Where the exponent field is 0, the value is fraction × 2^-24.
    """
    codes = FLOAT16.codes(x)
    return _changed(right(), (codes > 0) & (codes < FLOAT16.min_normal), _rebiased(x))


@mistake("from_float16")
def half_top_exponent(right: Right, x: Array) -> Result:
    """Widens the top exponent like any other, so infinities and NaN become 65536 and more.

    Map the exponent field 31 to 255.
    """
    return _changed(right(), ~np.isfinite(x), _rebiased(x))


@mistake("from_bfloat16")
def half_for_bfloat(right: Right, x: Array) -> Result:
    """Reads the bits of a bfloat16 as a float16.

    Shift them into the upper half of a float32.
    """
    return right(x=x.view(np.float16))


def _changed(right: Expected, where: Mask, *options: Array) -> Expected | None:
    """Ports with the mistake return any of `options` there."""
    if not where.any():
        return None
    first, *others = (np.where(where, option.astype(np.float64), right.value) for option in options)
    return replace(right, value=first, alternatives=tuple((other, right.bound) for other in others))


def _truncated(x: Array, nearest: Expected) -> Floats:
    target = LAYOUTS[nearest.dtype.name]
    codes = target.codes(nearest.rounded()) - (np.abs(nearest.value) > np.abs(x))
    return target.values(codes, np.signbit(x)).astype(np.float64)


def _rebiased(x: Array) -> Array:
    shifted = FLOAT16.codes(x) << (FLOAT32.fraction_bits - FLOAT16.fraction_bits)
    return FLOAT32.values(shifted + (FLOAT32.bias - FLOAT16.bias) * FLOAT32.min_normal, FLOAT16.negative(x))
