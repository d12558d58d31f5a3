// Products of stacks of matrices. A stack `a` that is shorter than `b` repeats.
#include "reduce.cuh"

struct Product {
    int a_matrices, rows, terms, columns;
};

// A·B or Aᵀ·B. Neighbouring threads read neighbouring columns of B, and the same element of A.
KERNEL multiply(Index count, const float* __restrict__ a, const float* __restrict__ b,
                float* __restrict__ products, Product shape, bool transpose_a) {
    const Index row_step = transpose_a ? 1 : shape.terms, term_step = transpose_a ? shape.rows : 1;
    FOR_EACH(at, count) {
        const Index column = at % shape.columns, row = at / shape.columns % shape.rows;
        const Index matrix = at / shape.columns / shape.rows;
        const float* left = a + matrix % shape.a_matrices * shape.rows * shape.terms + row * row_step;
        const float* right = b + matrix * shape.terms * shape.columns + column;
        float sum = 0;
        for (Index term = 0; term < shape.terms; ++term) sum += left[term * term_step] * right[term * shape.columns];
        products[at] = sum;
    }
}

// A·Bᵀ. Both operands lie along the sum, so a block shares each one.
ROW_KERNEL multiply_rows(Index count, const float* a, const float* b, float* products, Product shape) {
    FOR_EACH_ROW(at, count) {
        const Index column = at % shape.columns, row = at / shape.columns % shape.rows;
        const Index matrix = at / shape.columns / shape.rows;
        const float* left = a + (matrix % shape.a_matrices * shape.rows + row) * shape.terms;
        const float* right = b + (matrix * shape.columns + column) * shape.terms;
        const float sum = row_sum(shape.terms, [&](Index term) { return left[term] * right[term]; });
        if (leads_row()) products[at] = sum;
    }
}

// The first `width` elements of each row.
KERNEL copy_columns(Index count, const float* source, Index source_width, float* target, Index target_width,
                    Index width) {
    FOR_EACH(item, count) {
        const Index row = item / width, column = item % width;
        target[row * target_width + column] = source[row * source_width + column];
    }
}
