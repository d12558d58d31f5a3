#include "activations.cuh"
#include "channels.cuh"

KERNEL forward(Index count, const float* x, float* y, Activation activation) {
    FOR_EACH(at, count) y[at] = activate(x[at], activation);
}

KERNEL backward(Index count, const float* x, const float* delta, float* x_delta, Activation activation) {
    FOR_EACH(at, count) x_delta[at] = delta[at] * slope(x[at], activation);
}

enum class Sharing { normalize_channels, normalize_channels_softmax, normalize_channels_softmax_maxval };

// Each channel's share of its pixel's total. An item is a pixel.
KERNEL share(Index count, const float* x, float* y, Channels layout, Sharing sharing) {
    FOR_EACH(pixel, count) {
        float shift = 0;
        if (sharing == Sharing::normalize_channels_softmax_maxval) {
            shift = -LARGEST_FLOAT;
            for (int channel = 0; channel < layout.channels; ++channel)
                shift = fmaxf(shift, x[layout.offset(channel, pixel)]);
        }
        float total = 1e-4f;
        for (int channel = 0; channel < layout.channels; ++channel) {
            const Index at = layout.offset(channel, pixel);
            y[at] = sharing == Sharing::normalize_channels ? fmaxf(x[at], 0) : expf(x[at] - shift);
            total += y[at];
        }
        for (int channel = 0; channel < layout.channels; ++channel) y[layout.offset(channel, pixel)] /= total;
    }
}

KERNEL clamp_to_one(Index count, const float* x, float* y) {
    FOR_EACH(at, count) y[at] = x[at] > 1 ? 1 : x[at] > -1 ? x[at] : -1;
}
