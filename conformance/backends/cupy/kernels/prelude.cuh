// What every kernel file starts from. A kernel's first parameter is `Index count`, the number of items.
#pragma once
#ifndef __CUDACC__
#include "host.h"
#endif

using Index = long long;

#define DEVICE __device__ __forceinline__
// A thread for each item.
#define KERNEL __global__ void
// A block for each item; see reduce.cuh.
#define ROW_KERNEL __global__ void
// Names an instance of a kernel template, for the launch code to compile.
#define INSTANCE(...)

#define FOR_EACH(item, count) \
    for (Index item = Index(blockIdx.x) * blockDim.x + threadIdx.x; item < (count); \
         item += Index(gridDim.x) * blockDim.x)

constexpr float LARGEST_FLOAT = 0x1.fffffep127f;

// Darknet's backward passes add to the previous layer's delta, which may be absent.
DEVICE float onto(const float* previous, Index at, float gradient) {
    return previous ? previous[at] + gradient : gradient;
}

// An atomic addition that keeps subnormals, which the float32 instruction flushes. From 2^-100 up a
// subnormal total is lost in the rounding anyway and no sum is subnormal, so the instruction is exact.
DEVICE void scatter_add(float* target, float value) {
    if (!(fabsf(value) < 0x1p-100f)) {
        atomicAdd(target, value);
    } else if (value != 0) {
        unsigned expected, found = 0;
        do {
            expected = found;
            const unsigned sum = __float_as_uint(__uint_as_float(expected) + value);
            found = atomicCAS(reinterpret_cast<unsigned*>(target), expected, sum);
        } while (found != expected);
    }
}

DEVICE void scatter_add(double* target, double value) { atomicAdd(target, value); }
