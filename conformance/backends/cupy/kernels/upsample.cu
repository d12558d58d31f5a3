// Planes stack without a gap, so both kernels see the small and the large tensor as lists of rows.
#include "prelude.cuh"

// An item is one column of the `stride` large rows that a small row becomes.
KERNEL repeat(Index count, const float* __restrict__ small, float* __restrict__ large, int large_width,
              int stride, float scale) {
    const int small_width = large_width / stride;
    FOR_EACH(item, count) {
        const Index row = item / large_width;
        const int column = item - row * large_width;
        const float value = scale * small[row * small_width + column / stride];
        for (int down = 0; down < stride; ++down) large[(row * stride + down) * large_width + column] = value;
    }
}

KERNEL sum_blocks(Index count, const float* __restrict__ large, const float* __restrict__ previous,
                  float* __restrict__ small, int small_width, int stride, float scale) {
    const Index large_width = Index(small_width) * stride;
    FOR_EACH(item, count) {
        const Index row = item / small_width, column = item - row * small_width;
        const float* block = large + (row * large_width + column) * stride;
        float sum = 0;
        for (int down = 0; down < stride; ++down)
            for (int across = 0; across < stride; ++across) sum += scale * block[down * large_width + across];
        small[item] = onto(previous, item, sum);
    }
}
