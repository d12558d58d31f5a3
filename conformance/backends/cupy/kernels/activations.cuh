// Darknet's activations. The launch code gives one by its name.
#pragma once
#include "prelude.cuh"

enum class Activation { linear, relu, leaky, logistic };

DEVICE float activate(float x, Activation activation) {
    switch (activation) {
        case Activation::linear: break;
        case Activation::relu: return x * (x > 0);  // as in darknet, -inf gives NaN
        case Activation::leaky: return x > 0 ? x : 0.1f * x;
        case Activation::logistic: return 1 / (1 + expf(-x));
    }
    return x;
}

// The derivative at the input `x`.
DEVICE float slope(float x, Activation activation) {
    const float y = activate(x, activation);
    switch (activation) {
        case Activation::linear: break;
        case Activation::relu: return x > 0;
        case Activation::leaky: return x > 0 ? 1 : 0.1f;
        case Activation::logistic: return (1 - y) * y;
    }
    return 1;
}
