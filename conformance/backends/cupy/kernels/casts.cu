#include "half.cuh"

enum class Rounding { ieee, tensorrt };

// Ties go away from zero, and a NaN keeps only the payload bits that fit.
DEVICE Half tensorrt_half(float x) {
    const unsigned bits = __float_as_uint(x);
    // A tie's last bit is clear. Setting it moves the tie outward, and nothing else across one.
    if (fabsf(x) <= LARGEST_FLOAT) return nearest_half(__uint_as_float(bits | 1));
    return {static_cast<unsigned short>((bits >> 16 & HALF_SIGN) | HALF_INFINITY | (bits >> 13 & 0x3ff))};
}

KERNEL to_float16(Index count, const float* __restrict__ x, Half* __restrict__ y, Rounding rounding) {
    FOR_EACH(at, count) y[at] = rounding == Rounding::ieee ? nearest_half(x[at]) : tensorrt_half(x[at]);
}

KERNEL from_float16(Index count, const Half* __restrict__ x, float* __restrict__ y) {
    FOR_EACH(at, count) y[at] = half_to_float(x[at]);
}
