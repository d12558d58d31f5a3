// Darknet's cost layer. Its CPU path (`as_cpu`) differs from its CUDA one in more than rounding.
#include "prelude.cuh"

enum class Cost { sse, masked, L1, smooth, seg, wgan };

constexpr float MASK = -1234;

DEVICE float sign_of(float x) { return x > 0 ? 1 : -1; }

KERNEL forward(Index count, const float* x, const float* truths, float* errors, float* deltas, Cost type,
               bool as_cpu, Index inputs, float smooth, float noobj, float thresh) {
    FOR_EACH(at, count) {
        const float truth = !as_cpu && smooth != 0 ? truths[at] * (1 - smooth) + smooth / inputs : truths[at];
        const float gap = as_cpu && type == Cost::masked && truth == MASK ? 0 : truth - x[at];
        float error = gap * gap, delta = gap;
        if (type == Cost::L1) {
            error = fabsf(gap);
            delta = sign_of(gap);
        } else if (type == Cost::smooth && !(fabsf(gap) < 1)) {
            error = 2 * fabsf(gap) - 1;
            delta = sign_of(as_cpu ? -gap : gap);
        } else if (type == Cost::wgan && !as_cpu) {
            error = truth != 0 ? -x[at] : x[at];
            delta = sign_of(truth);
        } else if (type == Cost::seg && !as_cpu && truth == 0) {
            error *= noobj;
            delta *= noobj;
        }
        errors[at] = error;
        deltas[at] = !as_cpu && fabsf(delta) < fabsf(thresh) / inputs ? 0 : delta;
    }
}

// With `masking_truths`, the previous delta is cleared where they hold the mask.
KERNEL backward(Index count, const float* deltas, const float* previous, const float* masking_truths,
                float* x_delta, float scale) {
    FOR_EACH(at, count) {
        const bool cleared = masking_truths && masking_truths[at] == MASK;
        x_delta[at] = onto(cleared ? nullptr : previous, at, scale * deltas[at]);
    }
}
