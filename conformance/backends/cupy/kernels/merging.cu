#include "prelude.cuh"

struct Overlap {
    int channels, height, width, other_channels, other_height, other_width;

    // The cell of the other tensor that this one's cell meets, or -1. The larger plane is stepped through.
    DEVICE Index partner(Index at) const {
        const int step = width > other_width ? width / other_width : 1;
        const int other_step = other_width > width ? other_width / width : 1;
        const Index column = at % width, row = at / width % height, plane = at / (Index(width) * height);
        const Index channel = plane % channels, item = plane / channels;
        if (channel >= other_channels || row % step || column % step) return -1;
        const Index other_row = row / step * other_step, other_column = column / step * other_step;
        if (other_row >= other_height || other_column >= other_width) return -1;
        return ((item * other_channels + channel) * other_height + other_row) * other_width + other_column;
    }
};

KERNEL add(Index count, float* __restrict__ total, const float* __restrict__ addend, Overlap overlap, float alpha,
           float beta) {
    FOR_EACH(at, count) {
        const Index partner = overlap.partner(at);
        if (partner >= 0) total[at] = alpha * total[at] + beta * addend[partner];
    }
}

// `shares` has one value, or one for each channel.
KERNEL add_share(Index count, float* __restrict__ total, const float* __restrict__ addend, Overlap overlap,
                 const float* __restrict__ shares, int share_count) {
    FOR_EACH(at, count) {
        const Index partner = overlap.partner(at), plane = at / (Index(overlap.width) * overlap.height);
        if (partner >= 0) total[at] += shares[plane % share_count] * addend[partner];
    }
}

enum class Normalization { relu, softmax };

// A thread for each column of weights [addends, count].
KERNEL normalize(Index count, const float* __restrict__ weights, float* __restrict__ shares, int addends,
                 Normalization normalization) {
    FOR_EACH(column, count) {
        float top = -LARGEST_FLOAT, sum = 1e-4f;
        for (int row = 0; row < addends; ++row) top = fmaxf(top, weights[row * count + column]);
        for (int row = 0; row < addends; ++row) {
            const float weight = weights[row * count + column];
            const float raised = normalization == Normalization::relu ? fmaxf(weight, 0.0f) : expf(weight - top);
            shares[row * count + column] = raised;
            sum += raised;
        }
        for (int row = 0; row < addends; ++row) shares[row * count + column] /= sum;
    }
}

// Each factor serves `run` cells in a row, and each item's `span` factors serve all its cells in turn.
KERNEL multiply(Index count, const float* __restrict__ x, const float* __restrict__ factors, float* __restrict__ y,
                Index item_size, Index run, Index span) {
    FOR_EACH(at, count) y[at] = x[at] * factors[at / item_size * span + at / run % span];
}
