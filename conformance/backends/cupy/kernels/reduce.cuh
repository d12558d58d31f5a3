// Reductions by a whole block, for a ROW_KERNEL. This is the only place where threads exchange values.
//
// Every thread of the block must make the call, and each gets the result. A kernel must not write what
// one of its reductions reads: on the host each thread does the whole reduction when its turn comes.
#pragma once
#include "prelude.cuh"

#define FOR_EACH_ROW(row, count) for (Index row = blockIdx.x; row < (count); row += gridDim.x)
#define FOR_EACH_IN_ROW(item, length) for (Index item = threadIdx.x; item < (length); item += blockDim.x)

// True in the one thread that should write a row's single result.
DEVICE bool leads_row() { return threadIdx.x == 0; }

template <typename Term, typename Combine>
DEVICE float reduce_row(Index length, float neutral, Term term, Combine combine) {
    float result = neutral;
#if defined(__CUDACC__) || defined(HOST_WARPS)
    constexpr int WARP = 32;
    __shared__ float by_warp[WARP];
    FOR_EACH_IN_ROW(item, length) result = combine(result, term(item));
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        result = combine(result, __shfl_xor_sync(0xffffffff, result, distance));
    if (threadIdx.x % WARP == 0) by_warp[threadIdx.x / WARP] = result;
    __syncthreads();
    result = by_warp[0];
    for (int warp = 1; warp < blockDim.x / WARP; ++warp) result = combine(result, by_warp[warp]);
    __syncthreads();  // the next reduction writes `by_warp` again
#else
    for (Index item = 0; item < length; ++item) result = combine(result, term(item));
#endif
    return result;
}

// The sum of term(0) to term(length - 1).
template <typename Term>
DEVICE float row_sum(Index length, Term term) {
    return reduce_row(length, 0.0f, term, [](float a, float b) { return a + b; });
}

// The largest term, passing over NaN, and at least the lowest finite float.
template <typename Term>
DEVICE float row_max(Index length, Term term) {
    return reduce_row(length, -LARGEST_FLOAT, term, [](float a, float b) { return fmaxf(a, b); });
}
