"""Conversions to and from the 16-bit formats, without the library's own."""

import numpy as np

from conformance.arrays import Array

_INFINITY, _QUIET_NAN = 0x7C00, 0x7E00


def narrow_by_shifts(x: Array) -> Array:
    """From float32 or float64, in integers: shift the significand out, and round on the bits that fall."""
    info = np.finfo(x.dtype)
    bits = x.view(f"i{x.itemsize}").astype(np.int64)
    exponent = ((bits >> info.nmant) & (2 * info.maxexp - 1)) - info.maxexp + 16
    significand = (bits & ((1 << info.nmant) - 1)) | (1 << info.nmant)
    shift = np.minimum(info.nmant - 10 + np.maximum(1 - exponent, 0), info.nmant + 2)
    rounded = (significand + (1 << (shift - 1)) - 1 + ((significand >> shift) & 1)) >> shift
    return _signed(x, np.minimum((np.maximum(exponent - 1, 0) << 10) + rounded, _INFINITY))


def narrow_by_addition(x: Array) -> Array:
    """Adding the power of two whose last place is the result's makes the adder round."""
    size = np.minimum(np.abs(x), 65536)
    last_places = np.finfo(x.dtype).nmant - 10
    exponent = np.frexp(np.maximum(size, 2.0**-14))[1] - 1
    magic = np.ldexp(np.ones_like(x), exponent + last_places)
    steps = (size + magic).view(f"i{x.itemsize}") - magic.view(f"i{x.itemsize}")
    return _signed(x, ((exponent + 14) << 10) + steps)


def widen_by_shifts(x: Array) -> Array:
    bits = x.view(np.uint16).astype(np.uint32)
    exponent, fraction = (bits >> 10) & 31, bits & 1023
    length = np.frexp(fraction)[1].astype(np.uint32)
    subnormal = np.where(fraction, ((length + 101) << 23) + (fraction << (24 - length)), 0)
    normal = np.where(exponent == 31, 255, exponent + 112) << 23 | fraction << 13
    return (np.where(exponent, normal, subnormal) | (bits >> 15) << 31).view(np.float32)


def widen_by_product(x: Array) -> Array:
    """Put the bits in place, and let a multiplication correct the exponent's bias."""
    bits = x.view(np.uint16).astype(np.uint32)
    size = ((bits & 0x7FFF) << 13).view(np.float32) * 2.0**112
    return (size.view(np.uint32) | (size >= 65536) * np.uint32(255 << 23) | (bits >> 15) << 31).view(
        np.float32
    )


def to_bfloat16(x: Array) -> Array:
    import ml_dtypes  # only when needed: importing it takes over a second

    bits = x.view(np.uint32)
    rounded = np.where(np.isnan(x), bits | 1 << 22, bits + 0x7FFF + ((bits >> 16) & 1))
    return (rounded >> 16).astype(np.uint16).view(ml_dtypes.bfloat16)


def from_bfloat16(x: Array) -> Array:
    return (x.view(np.uint16).astype(np.uint32) << 16).view(np.float32)


def _signed(x: Array, size: Array) -> Array:
    return (
        (np.where(np.isnan(x), _QUIET_NAN, size) | np.signbit(x) * 0x8000).astype(np.uint16).view(np.float16)
    )
