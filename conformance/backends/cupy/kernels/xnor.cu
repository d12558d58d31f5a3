// What an xnor convolution multiplies.
#include "reduce.cuh"

ROW_KERNEL mean_sizes(Index count, const float* weights, float* means, Index terms) {
    FOR_EACH_ROW(filter, count) {
        const float total = row_sum(terms, [&](Index term) { return fabsf(weights[filter * terms + term]); });
        if (leads_row()) means[filter] = total / terms;
    }
}

// Each run of `terms` elements has one size, or 1 without `sizes`.
KERNEL signs(Index count, const float* x, const float* sizes, float* y, Index terms, bool zero_is_plus) {
    FOR_EACH(at, count) {
        const float size = sizes ? sizes[at / terms] : 1;
        y[at] = x[at] > 0 || (zero_is_plus && x[at] == 0) ? size : -size;
    }
}
