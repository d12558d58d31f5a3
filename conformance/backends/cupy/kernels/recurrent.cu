// One time step of each recurrent cell, after its matrix products and activations.
#include "prelude.cuh"

KERNEL simple_step(Index count, const float* from_input, const float* from_state, const float* old_state,
                   float* state) {
    FOR_EACH(at, count) state[at] = onto(old_state, at, from_input[at] + from_state[at]);
}

KERNEL gru_reset(Index count, const float* reset, const float* state, float* kept) {
    FOR_EACH(at, count) kept[at] = reset[at] * state[at];
}

KERNEL gru_step(Index count, const float* keep, const float* candidate, const float* old_state, float* state) {
    FOR_EACH(at, count) state[at] = keep[at] * old_state[at] + (1 - keep[at]) * candidate[at];
}

KERNEL lstm_step(Index count, const float* admit, const float* keep, const float* emit, const float* candidate,
                 float* cell, float* state) {
    FOR_EACH(at, count) {
        cell[at] = keep[at] * cell[at] + admit[at] * candidate[at];
        state[at] = emit[at] * tanhf(cell[at]);
    }
}
