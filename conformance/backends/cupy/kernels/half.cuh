// float16: the GPU's conversion instructions, and on the host what they are documented to do.
#pragma once
#include "prelude.cuh"

struct Half {
    unsigned short bits;
};

constexpr unsigned short HALF_SIGN = 0x8000, HALF_INFINITY = 0x7c00;

DEVICE Half nearest_half(float x) {
    Half half;
#ifdef __CUDACC__
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(x));
#else
    if (isnan(x)) return {0x7fff};
    const float magnitude = fminf(fabsf(x), 0x1p16f);
    const int exponent = ilogbf(fmaxf(magnitude, 0x1p-14f));
    const int steps = rintf(ldexpf(magnitude, 10 - exponent));
    half.bits = (signbit(x) ? HALF_SIGN : 0) | (((exponent + 14) << 10) + steps);
#endif
    return half;
}

DEVICE float half_to_float(Half half) {
    float x;
#ifdef __CUDACC__
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(half.bits));
#else
    const int field = (half.bits & HALF_INFINITY) >> 10, fraction = half.bits & 0x3ff;
    x = field ? ldexpf(0x400 + fraction, field - 25) : ldexpf(fraction, -24);
    if (field == 31) x = fraction ? NAN : INFINITY;
    if (half.bits & HALF_SIGN) x = -x;
#endif
    return x;
}
