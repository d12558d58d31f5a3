#include "channels.cuh"

// Darknet's running sum leaves the square of channel size / 2 out of every window's total.
KERNEL local_response(Index count, const float* x, float* y, Channels layout, int size, float alpha,
                      float beta, float kappa) {
    FOR_EACH(at, count) {
        const int channel = layout.channel_of(at), last = min(channel + size / 2, layout.channels - 1);
        const auto square = [&](int other) {
            const float value = x[at + Index(other - channel) * layout.plane];
            return value * value;
        };
        float sum = size / 2 < layout.channels ? -square(size / 2) : 0;
        for (int other = max(channel - (size - 1) / 2, 0); other <= last; ++other) sum += square(other);
        y[at] = x[at] * powf(kappa + alpha * sum, -beta);
    }
}

// An item is a pixel.
KERNEL unit_length(Index count, const float* x, float* y, Channels layout, bool keeps_zeros) {
    FOR_EACH(pixel, count) {
        float squares = 0;
        for (int channel = 0; channel < layout.channels; ++channel) {
            const float value = x[layout.offset(channel, pixel)];
            squares += value * value;
        }
        const float length = keeps_zeros && squares == 0 ? 1 : sqrtf(squares);
        for (int channel = 0; channel < layout.channels; ++channel) {
            const Index at = layout.offset(channel, pixel);
            y[at] = x[at] / length;
        }
    }
}
