#include "prelude.cuh"

using Byte = unsigned char;

KERNEL from_bytes(Index count, const Byte* __restrict__ pixels, float* __restrict__ output, int channels,
                  Index plane) {
    FOR_EACH(item, count) {
        const Index image = item / plane / channels, channel = item / plane % channels;
        output[item] = pixels[(image * plane + item % plane) * channels + channel] / 255.0f;
    }
}

struct Placement {
    int rows, columns, frame_height, frame_width, height, width;
};

struct Taps {
    int low;
    int high;
    float fraction;
};

// Whole numbers find the cell, so that rounding cannot. The last sample is the source's last.
DEVICE Taps taps_at(int sample, int count, int length) {
    if (sample == count - 1) return {length - 1, length - 1, 0};
    const Index position = Index(sample) * (length - 1);
    const int low = position / (count - 1);
    return {low, min(low + 1, length - 1), float(position % (count - 1)) / (count - 1)};
}

DEVICE float blend(float low, float high, float fraction) { return (1 - fraction) * low + fraction * high; }

// Resizes to height by width, in the middle of a grey frame.
KERNEL place(Index count, const float* __restrict__ x, float* __restrict__ output, Placement at) {
    FOR_EACH(item, count) {
        const Index line = item / at.frame_width;
        const int row = line % at.frame_height - (at.frame_height - at.height) / 2;
        const int column = item % at.frame_width - (at.frame_width - at.width) / 2;
        if (row < 0 || row >= at.height || column < 0 || column >= at.width) {
            output[item] = 0.5f;
            continue;
        }
        const Taps down = taps_at(row, at.height, at.rows), across = taps_at(column, at.width, at.columns);
        const float* plane = x + line / at.frame_height * at.rows * at.columns;
        const float* upper = plane + Index(down.low) * at.columns;
        const float* lower = plane + Index(down.high) * at.columns;
        output[item] = blend(blend(upper[across.low], upper[across.high], across.fraction),
                             blend(lower[across.low], lower[across.high], across.fraction), down.fraction);
    }
}
