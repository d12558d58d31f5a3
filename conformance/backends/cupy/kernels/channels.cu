#include "channels.cuh"
#include "reduce.cuh"

// Either vector may be absent.
KERNEL scale_and_shift(Index count, const float* x, const float* scales, const float* biases, float* y,
                       Channels layout) {
    FOR_EACH(at, count) {
        const int channel = layout.channel_of(at);
        const float scaled = scales ? x[at] * scales[channel] : x[at];
        y[at] = biases ? scaled + biases[channel] : scaled;
    }
}

// Each channel's sum of x, or of x times `factors`.
ROW_KERNEL sum(Index count, const float* x, const float* factors, float* sums, Channels layout) {
    FOR_EACH_ROW(channel, count) {
        const float total = row_sum(layout.per_channel(), [&](Index item) {
            const Index at = layout.offset(channel, item);
            return factors ? x[at] * factors[at] : x[at];
        });
        if (leads_row()) sums[channel] = total;
    }
}
