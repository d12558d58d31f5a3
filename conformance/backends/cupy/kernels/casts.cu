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

// Through a float whose last bit records that something was lost, so that no false tie arises.
KERNEL float64_to_float16(Index count, const double* __restrict__ x, Half* __restrict__ y) {
    FOR_EACH(at, count) {
        const float nearest = x[at];
        unsigned bits = __float_as_uint(nearest);
        if (fabs(double(nearest)) > fabs(x[at])) --bits;
        if (nearest != x[at]) bits |= 1;
        y[at] = nearest_half(__uint_as_float(bits));
    }
}

struct Bfloat16 {
    unsigned short bits;
};

KERNEL to_bfloat16(Index count, const float* __restrict__ x, Bfloat16* __restrict__ y) {
    FOR_EACH(at, count) {
        const unsigned bits = __float_as_uint(x[at]);
        y[at].bits = isnan(x[at]) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    }
}

KERNEL from_bfloat16(Index count, const Bfloat16* __restrict__ x, float* __restrict__ y) {
    FOR_EACH(at, count) y[at] = __uint_as_float(unsigned(x[at].bits) << 16);
}
