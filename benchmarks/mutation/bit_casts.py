"""The casts in integer arithmetic, as ports without a float16 type write them."""

import ml_dtypes
import numpy as np


def to_float16(x, *, rounding):
    bits = x.view(np.uint32).astype(np.int64)
    sign, magnitude = (bits >> 16) & 0x8000, bits & 0x7FFFFFFF
    exponent, fraction = magnitude >> 23, magnitude & 0x7FFFFF
    ties_away = rounding == "tensorrt"
    normal = _rounded(magnitude - (112 << 23), 13, ties_away)
    subnormal = _rounded(fraction | 0x800000, np.minimum(126 - exponent, 25), ties_away)
    finite = np.where(exponent < 113, subnormal, np.minimum(normal, 0x7C00))
    nan = 0x7C00 | (fraction >> 13) if ties_away else 0x7E00
    return (sign | np.where(magnitude > 0x7F800000, nan, finite)).astype(np.uint16).view(np.float16)


def float64_to_float16(x):
    bits = x.view(np.int64)
    sign, magnitude = (bits >> 48) & 0x8000, bits & ((1 << 63) - 1)
    exponent, fraction = magnitude >> 52, magnitude & ((1 << 52) - 1)
    normal = _rounded(magnitude - (1008 << 52), 42, False)
    subnormal = _rounded(fraction | (1 << 52), np.minimum(1051 - exponent, 54), False)
    finite = np.where(exponent < 1009, subnormal, np.minimum(normal, 0x7C00))
    return (sign | np.where(magnitude > 0x7FF << 52, 0x7E00, finite)).astype(np.uint16).view(np.float16)


def from_float16(x):
    bits = x.view(np.uint16).astype(np.int64)
    sign, exponent, fraction = (bits & 0x8000) << 16, (bits >> 10) & 0x1F, bits & 0x3FF
    subnormal = (fraction * 2.0**-24).astype(np.float32).view(np.uint32)
    normal = (np.where(exponent == 31, 255, exponent + 112) << 23) | (fraction << 13)
    return (sign | np.where(exponent == 0, subnormal, normal)).astype(np.uint32).view(np.float32)


def to_bfloat16(x):
    bits = x.view(np.uint32).astype(np.int64)
    rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    is_nan = (bits & 0x7FFFFFFF) > 0x7F800000
    return np.where(is_nan, 0x7FC0, rounded).astype(np.uint16).view(ml_dtypes.bfloat16)


def from_bfloat16(x):
    return (x.view(np.uint16).astype(np.uint32) << 16).view(np.float32)


def _rounded(value, shift, ties_away):
    kept, lost, half = value >> shift, value & ((1 << shift) - 1), 1 << (shift - 1)
    return kept + ((lost > half) | ((lost == half) & (ties_away | ((kept & 1) == 1))))
