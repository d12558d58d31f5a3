// The part of CUDA that the kernels use, for the host's compiler. Threads run one after another.
#pragma once
#include <math.h>
#include <string.h>

#include <utility>

#define __global__ static
#define __device__
#define __forceinline__ inline

struct Extent {
    unsigned x;
};
static thread_local Extent blockIdx, threadIdx;

#ifdef HOST_WARPS
#include "host_warps.h"
#else
// So few threads that every stride loop goes round, and more than one so that each has its own share.
constexpr Extent gridDim{3}, blockDim{2};

template <typename Body>
void for_each_thread(Body body) {
    for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x)
        for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) body();
}
#endif

template <typename... Parameters, size_t... position>
void call_kernel(void (*kernel)(Parameters...), void** arguments, std::index_sequence<position...>) {
    kernel(*static_cast<Parameters*>(arguments[position])...);
}

template <typename... Parameters>
void run_grid(void (*kernel)(Parameters...), void** arguments) {
    for_each_thread([=] { call_kernel(kernel, arguments, std::index_sequence_for<Parameters...>{}); });
}

#define ENTRY(symbol, ...) \
    extern "C" __attribute__((visibility("default"))) void symbol(void** arguments) { \
        run_grid(__VA_ARGS__, arguments); \
    }

template <typename Target, typename Source>
Target same_bits(Source source) {
    static_assert(sizeof(Target) == sizeof(Source));
    Target target;
    memcpy(&target, &source, sizeof target);
    return target;
}

inline unsigned __float_as_uint(float x) { return same_bits<unsigned>(x); }
inline float __uint_as_float(unsigned bits) { return same_bits<float>(bits); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }

template <typename Number>
Number min(Number a, Number b) { return b < a ? b : a; }

template <typename Number>
Number max(Number a, Number b) { return a < b ? b : a; }

template <typename Number>
Number atomicAdd(Number* target, Number value) { return std::exchange(*target, *target + value); }

// The hardware's float32 atomic flushes subnormal operands and results, whatever the compiler's options.
inline float atomicAdd(float* target, float value) {
    const auto flush = [](float x) { return fabsf(x) < 0x1p-126f ? copysignf(0, x) : x; };
    return std::exchange(*target, flush(flush(*target) + flush(value)));
}

inline unsigned atomicCAS(unsigned* target, unsigned expected, unsigned value) {
    unsigned found;
    memcpy(&found, target, sizeof found);
    if (found == expected) memcpy(target, &value, sizeof value);
    return found;
}
