#include "activations.cuh"

KERNEL forward(Index count, const float* x, float* y, Activation activation) {
    FOR_EACH(at, count) y[at] = activate(x[at], activation);
}

KERNEL backward(Index count, const float* x, const float* delta, float* x_delta, Activation activation) {
    FOR_EACH(at, count) x_delta[at] = delta[at] * slope(x[at], activation);
}
