#include "channels.cuh"
#include "reduce.cuh"

// The variance is over N - 1, as in darknet's training.
ROW_KERNEL statistics(Index count, const float* x, float* means, float* variances, Channels layout) {
    const Index length = layout.per_channel();
    FOR_EACH_ROW(channel, count) {
        const float mean = row_sum(length, [&](Index item) { return x[layout.offset(channel, item)]; }) / length;
        const float squares = row_sum(length, [&](Index item) {
            const float centred = x[layout.offset(channel, item)] - mean;
            return centred * centred;
        });
        if (leads_row()) {
            means[channel] = mean;
            variances[channel] = squares / (length - 1);
        }
    }
}

KERNEL forward(Index count, const float* x, const float* means, const float* variances, float* y,
               Channels layout, float epsilon_inside, float epsilon_outside) {
    FOR_EACH(at, count) {
        const int channel = layout.channel_of(at);
        y[at] = (x[at] - means[channel]) / (sqrtf(variances[channel] + epsilon_inside) + epsilon_outside);
    }
}

// Darknet's formula, whose epsilon is the same in every dialect.
ROW_KERNEL backward(Index count, const float* x, const float* delta, const float* means,
                    const float* variances, float* x_delta, Channels layout) {
    const Index length = layout.per_channel();
    FOR_EACH_ROW(channel, count) {
        const float mean = means[channel], softened = variances[channel] + 1e-5f, deviation = sqrtf(softened);
        const float total = row_sum(length, [&](Index item) { return delta[layout.offset(channel, item)]; });
        const float moment = row_sum(length, [&](Index item) {
            const Index at = layout.offset(channel, item);
            return delta[at] * (x[at] - mean);
        });
        const float mean_delta = -total / deviation, variance_delta = -moment / softened / deviation;
        FOR_EACH_IN_ROW(item, length) {
            const Index at = layout.offset(channel, item);
            x_delta[at] = delta[at] / deviation + (variance_delta * (x[at] - mean) + mean_delta) / length;
        }
    }
}
