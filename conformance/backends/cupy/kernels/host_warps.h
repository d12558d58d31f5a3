// Under -DHOST_WARPS a block's threads are coroutines, so that the GPU's own reductions run on the host.
//
// The last block, warp and thread go first, and a warp runs on alone until it meets __syncthreads. So a
// result that depends on the order of threads, or on a barrier that is missing, comes out wrong.
#pragma once
#include <stdlib.h>
#include <ucontext.h>

#define __shared__ static

constexpr Extent gridDim{2}, blockDim{64};
constexpr int LANES = 32;

enum class Waiting { shuffle, barrier, end };

static struct HostThread {
    ucontext_t context;
    Waiting waiting;
    float offered, exchanged;
    char stack[1 << 15];
} host_threads[blockDim.x];

static ucontext_t scheduler;
static void (*thread_entry)(void*);
static void* thread_argument;

static void wait_at(Waiting point) {
    host_threads[threadIdx.x].waiting = point;
    swapcontext(&host_threads[threadIdx.x].context, &scheduler);
}

[[maybe_unused]] static void __syncthreads() { wait_at(Waiting::barrier); }

[[maybe_unused]] static float __shfl_xor_sync(unsigned, float value, int distance) {
    host_threads[threadIdx.x].offered = value;
    wait_at(Waiting::shuffle);
    return host_threads[threadIdx.x ^ distance].exchanged;
}

// Threads that wait for different things would hang a GPU.
static Waiting common_wait(int first, int count) {
    for (int thread = first; thread < first + count; ++thread)
        if (host_threads[thread].waiting != host_threads[first].waiting) abort();
    return host_threads[first].waiting;
}

static void run_warp(int first) {
    do {
        for (int thread = first; thread < first + LANES; ++thread)
            host_threads[thread].exchanged = host_threads[thread].offered;
        for (int thread = first + LANES - 1; thread >= first; --thread) {
            threadIdx.x = thread;
            swapcontext(&scheduler, &host_threads[thread].context);
        }
    } while (common_wait(first, LANES) == Waiting::shuffle);
}

static void start_thread(HostThread& thread) {
    getcontext(&thread.context);
    thread.context.uc_stack.ss_sp = thread.stack;
    thread.context.uc_stack.ss_size = sizeof thread.stack;
    makecontext(&thread.context, [] { thread_entry(thread_argument), wait_at(Waiting::end); }, 0);
}

template <typename Body>
void for_each_thread(Body body) {
    thread_entry = [](void* argument) { (*static_cast<Body*>(argument))(); };
    thread_argument = &body;
    for (blockIdx.x = gridDim.x; blockIdx.x--;) {
        for (HostThread& thread : host_threads) start_thread(thread);
        do {
            for (int first = blockDim.x - LANES; first >= 0; first -= LANES) run_warp(first);
        } while (common_wait(0, blockDim.x) == Waiting::barrier);
    }
}
