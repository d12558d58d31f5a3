// What one grid coordinate reads along its axis: 1 tap (nearest), 2 (bilinear) or 4 (bicubic).
#pragma once
#include "prelude.cuh"

enum class Padding { zeros, border, reflection };

template <typename Real, int Taps>
struct Stencil {
    int index[Taps];  // -1 outside the image
    Real weight[Taps];
    Real slope[Taps];  // of the weight, by the grid value
};

// NaN becomes `low`, so that whatever follows can be converted to an index.
template <typename Real>
DEVICE Real clamp(Real x, Real low, Real high) {
    return fmin(fmax(x, low), high);
}

// Border and reflection send a coordinate into the image; `direction` gets the derivative of that.
template <typename Real>
DEVICE Real pad(Real pixel, int size, Padding padding, bool align_corners, Real& direction) {
    direction = 1;
    if (padding == Padding::zeros) return pixel;
    if (padding == Padding::reflection) {
        const Real start = align_corners ? 0 : -0.5f, span = size - align_corners;
        Real distance = fabs(pixel - start);
        direction = pixel < start ? -1 : 1;
        if (distance > span) distance = fmod(distance, 2 * span);
        if (distance > span) {
            distance = 2 * span - distance;
            direction = -direction;
        }
        pixel = start + distance;
    }
    if (!(pixel > 0 && pixel < size - 1)) direction = 0;
    return clamp<Real>(pixel, 0, size - 1);
}

// Farther out than this no tap reaches the image.
constexpr int OUT_OF_REACH = 4;

template <typename Real>
DEVICE int index_of(Real tap, int size) {
    return tap >= 0 && tap < size && Index(tap) < size ? int(tap) : -1;
}

template <typename Real, int Taps>
DEVICE Stencil<Real, Taps> stencil_at(Real x, int size, Padding padding, bool align_corners) {
    const Real scale = Real(size - align_corners) / 2;
    Real pixel = (x + 1) * scale - (align_corners ? 0 : 0.5f), direction = 1;
    // Bicubic keeps the coordinate and pads each tap.
    if (Taps < 4) pixel = pad(pixel, size, padding, align_corners, direction);
    if (padding != Padding::reflection) pixel = clamp<Real>(pixel, -OUT_OF_REACH, Real(size) + OUT_OF_REACH);
    const Real left = floor(pixel), fraction = pixel - left;

    if constexpr (Taps == 1) {
        return {{index_of(rint(pixel), size)}, {1}, {0}};
    } else if constexpr (Taps == 2) {
        return {{index_of(left, size), index_of(left + 1, size)},
                {1 - fraction, fraction},
                {-direction * scale, direction * scale}};
    } else {
        constexpr Real A = -0.75f;
        Stencil<Real, Taps> stencil;
#pragma unroll
        for (int tap = 0; tap < Taps; ++tap) {
            const Real distance = fabs(fraction - (tap - 1));
            const bool inner = tap == 1 || tap == 2;
            const Real slope = inner ? (3 * (A + 2) * distance - 2 * (A + 3)) * distance
                                     : (3 * A * distance - 10 * A) * distance + 8 * A;
            stencil.index[tap] = index_of(pad(left + (tap - 1), size, padding, align_corners, direction), size);
            stencil.weight[tap] = inner ? ((A + 2) * distance - (A + 3)) * distance * distance + 1
                                        : ((A * distance - 5 * A) * distance + 8 * A) * distance - 4 * A;
            stencil.slope[tap] = (tap < 2 ? slope : -slope) * scale;
        }
        return stencil;
    }
}
