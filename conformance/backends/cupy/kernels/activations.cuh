// Darknet's activations of one value. The launch code gives one by its name.
#pragma once
#include "prelude.cuh"

enum class Activation {
    linear, relu, leaky, relie, ramp, logistic, loggy, tanh, elu, selu, hardtan, lhtan, plse, stair,
    revleaky, relu6, swish, mish, hard_mish, gelu
};

constexpr float SELU_SCALE = 1.0507f, SELU_ALPHA = 1.6732f;

DEVICE float sigmoid(float x) { return 1 / (1 + expf(-x)); }

DEVICE float stair(float x) {
    const float whole = floorf(x), step = floorf(whole / 2);
    return whole == 2 * step ? step : step + (x - whole);
}

// tanh(softplus(x)) as a ratio. From 20 up it is 1, and the square would soon overflow.
DEVICE float mish(float x) {
    if (x > 20) return x;
    const float growth = expf(x), numerator = growth * (growth + 2);
    return x * (numerator / (numerator + 2));
}

DEVICE float activate(float x, Activation activation) {
    switch (activation) {
        case Activation::linear: break;
        case Activation::relu: return fmaxf(x, 0);
        case Activation::revleaky:
        case Activation::leaky: return x > 0 ? x : 0.1f * x;
        case Activation::relie: return x > 0 ? x : 0.01f * x;
        case Activation::ramp: return fmaxf(x, 0) + 0.1f * x;
        case Activation::logistic: return sigmoid(x);
        case Activation::loggy: return 2 * sigmoid(x) - 1;
        case Activation::tanh: return tanhf(x);
        case Activation::elu: return x >= 0 ? x : expm1f(x);
        case Activation::selu: return SELU_SCALE * (x >= 0 ? x : SELU_ALPHA * expm1f(x));
        case Activation::hardtan: return fminf(fmaxf(x, -1), 1);
        case Activation::lhtan: return x < 0 ? 0.001f * x : x > 1 ? 0.001f * (x - 1) + 1 : x;
        case Activation::plse: return x < -4 ? 0.01f * (x + 4) : x > 4 ? 0.01f * (x - 4) + 1 : x / 8 + 0.5f;
        case Activation::stair: return stair(x);
        case Activation::relu6: return fminf(fmaxf(x, 0), 6);
        case Activation::swish: return x * sigmoid(x);
        case Activation::mish: return mish(x);
        case Activation::hard_mish: return x > 0 ? x : x > -2 ? x * x / 2 + x : 0;
        case Activation::gelu: return 0.5f * x * (1 + tanhf(x * (0.797885f + 0.035677f * x * x)));
    }
    return x;
}

// The derivative at the input `x`. The fork's own functions are for inference, and have none.
DEVICE float slope(float x, Activation activation) {
    const float y = activate(x, activation);
    switch (activation) {
        case Activation::linear: return 1;
        case Activation::relu: return x > 0;
        case Activation::leaky: return x > 0 ? 1 : 0.1f;
        case Activation::relie: return x > 0 ? 1 : 0.01f;
        case Activation::ramp: return x > 0 ? 1.1f : 0.1f;
        case Activation::logistic: return (1 - y) * y;
        case Activation::loggy: return (1 - y * y) / 2;
        case Activation::tanh: return 1 - y * y;
        case Activation::elu: return y >= 0 ? 1 : y + 1;
        case Activation::selu: return y >= 0 ? SELU_SCALE : y + SELU_SCALE * SELU_ALPHA;
        case Activation::hardtan: return y > -1 && y < 1;
        case Activation::lhtan: return y > 0 && y < 1 ? 1 : 0.001f;
        case Activation::plse: return y < 0 || y > 1 ? 0.01f : 0.125f;
        case Activation::stair: return floorf(y) != y;
        default: return nanf("");
    }
}
