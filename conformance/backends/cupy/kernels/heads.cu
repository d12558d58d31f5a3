#include "activations.cuh"
#include "channels.cuh"
#include "reduce.cuh"

// In place, on the fields from `start` to before `stop`. In `boxes` each channel is a field.
KERNEL squash(Index count, float* y, Channels boxes, int start, int stop) {
    FOR_EACH(at, count) {
        const int field = boxes.channel_of(at);
        if (field >= start && field < stop) y[at] = sigmoid(y[at]);
    }
}

KERNEL stretch(Index count, float* y, Channels boxes, int x_field, int y_field, float scale) {
    FOR_EACH(at, count) {
        const int field = boxes.channel_of(at);
        if (field == x_field || field == y_field) y[at] = scale * y[at] - (scale - 1) / 2;
    }
}

KERNEL channels_last(Index count, const float* x, float* y, Channels layout) {
    FOR_EACH(at, count) y[at] = x[layout.offset(at % layout.channels, at / layout.channels)];
}

// Rows of `length` values that lie `step` apart. They come in blocks, and the first starts at `first`.
struct Rows {
    int first, length, step, per_block, row_step, block_step;

    DEVICE Index offset(Index row, Index item) const {
        return first + row / per_block * block_step + row % per_block * row_step + item * step;
    }
};

ROW_KERNEL softmax(Index count, const float* x, float* y, Rows rows, float temperature) {
    const float sign = copysignf(1, temperature);
    FOR_EACH_ROW(row, count) {
        const auto logit = [&](Index item) { return sign * x[rows.offset(row, item)]; };
        const float top = row_max(rows.length, logit);
        const auto weight = [&](Index item) { return expf((logit(item) - top) / fabsf(temperature)); };
        const float total = row_sum(rows.length, weight);
        FOR_EACH_IN_ROW(item, rows.length) y[rows.offset(row, item)] = weight(item) / total;
    }
}
