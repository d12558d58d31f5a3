// The locally connected layer, on im2col's cells [item, term, position]. Weights are [position, filter, term].
#include "prelude.cuh"

struct Local {
    int batch, filters, terms, positions;

    DEVICE Index cell(Index item, Index term, Index position) const { return (item * terms + term) * positions + position; }
    DEVICE Index output(Index item, Index filter, Index position) const { return (item * filters + filter) * positions + position; }
    DEVICE Index weight(Index position, Index filter, Index term) const { return (position * filters + filter) * terms + term; }
};

KERNEL forward(Index count, const float* cells, const float* weights, const float* biases, float* y, Local shape) {
    FOR_EACH(at, count) {
        const Index position = at % shape.positions, filter = at / shape.positions % shape.filters;
        const Index item = at / shape.positions / shape.filters;
        float sum = biases[shape.output(0, filter, position)];
        for (Index term = 0; term < shape.terms; ++term)
            sum += weights[shape.weight(position, filter, term)] * cells[shape.cell(item, term, position)];
        y[at] = sum;
    }
}

KERNEL cell_deltas(Index count, const float* delta, const float* weights, float* cells, Local shape) {
    FOR_EACH(at, count) {
        const Index position = at % shape.positions, term = at / shape.positions % shape.terms;
        const Index item = at / shape.positions / shape.terms;
        float sum = 0;
        for (Index filter = 0; filter < shape.filters; ++filter)
            sum += weights[shape.weight(position, filter, term)] * delta[shape.output(item, filter, position)];
        cells[at] = sum;
    }
}

KERNEL weight_updates(Index count, const float* delta, const float* cells, float* updates, Local shape) {
    FOR_EACH(at, count) {
        const Index term = at % shape.terms, filter = at / shape.terms % shape.filters;
        const Index position = at / shape.terms / shape.filters;
        float sum = 0;
        for (Index item = 0; item < shape.batch; ++item)
            sum += delta[shape.output(item, filter, position)] * cells[shape.cell(item, term, position)];
        updates[at] = sum;
    }
}
