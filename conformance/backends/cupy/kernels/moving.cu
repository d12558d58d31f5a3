#include "prelude.cuh"

// Rows of `length` floats, from one pitch to another, added to `previous` if that is given.
KERNEL rows(Index count, const float* __restrict__ source, const float* __restrict__ previous,
            float* __restrict__ target, Index length, Index source_pitch, Index source_start, Index target_pitch,
            Index target_start) {
    FOR_EACH(at, count) {
        const Index row = at / length, column = at % length;
        const Index from = row * source_pitch + source_start + column;
        target[row * target_pitch + target_start + column] = onto(previous, from, source[from]);
    }
}

struct Volume {
    int channels, height, width;
};

// Pairs each cell of a deep tensor with one of a wide tensor that has stride² times fewer channels.
KERNEL shuffle(Index count, const float* __restrict__ x, float* __restrict__ y, Volume deep, int stride,
               bool widen) {
    const Index size = Index(deep.channels) * deep.height * deep.width;
    const int wide_channels = deep.channels / (stride * stride);
    FOR_EACH(at, count) {
        const Index column = at % deep.width, row = at / deep.width % deep.height;
        const Index channel = at % size / (Index(deep.width) * deep.height), phase = channel / wide_channels;
        const Index wide_row = (channel % wide_channels * deep.height + row) * stride + phase / stride;
        const Index wide = at / size * size + (wide_row * deep.width + column) * stride + phase % stride;
        y[widen ? wide : at] = x[widen ? at : wide];
    }
}

KERNEL transpose(Index count, const float* __restrict__ x, float* __restrict__ y, Index rows, Index columns) {
    FOR_EACH(at, count) {
        const Index within = at % (rows * columns);
        y[at] = x[at - within + within % rows * columns + within / rows];
    }
}

KERNEL crop(Index count, const float* __restrict__ x, float* __restrict__ y, Volume whole, Volume part,
            bool adjust) {
    const int top = (whole.height - part.height) / 2, left = (whole.width - part.width) / 2;
    FOR_EACH(at, count) {
        const Index column = at % part.width, row = at / part.width % part.height;
        const Index plane = at / (Index(part.width) * part.height);
        const float value = x[(plane * whole.height + top + row) * whole.width + left + column];
        y[at] = adjust ? fmaf(value, 2.0f, -1.0f) : value;
    }
}
