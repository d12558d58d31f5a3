// Non-maximum suppression. `ranks` is [N, rows, classes], and `order` [N, classes, rows].
#include "prelude.cuh"

// The IoU, less DIoU's penalty if `beta` is positive.
DEVICE float overlap(const float* a, const float* b, float beta) {
    float shared = 1, distance = 0, diagonal = 0;
    for (int axis = 0; axis < 2; ++axis) {
        const float a_low = a[axis] - a[axis + 2] / 2, a_high = a[axis] + a[axis + 2] / 2;
        const float b_low = b[axis] - b[axis + 2] / 2, b_high = b[axis] + b[axis + 2] / 2;
        const float span = fmaxf(a_high, b_high) - fminf(a_low, b_low);
        shared *= fmaxf(fminf(a_high, b_high) - fmaxf(a_low, b_low), 0);
        distance += (a[axis] - b[axis]) * (a[axis] - b[axis]);
        diagonal += span * span;
    }
    if (shared == 0) return 0;
    const float iou = shared / (a[2] * a[3] + b[2] * b[3] - shared);
    return beta > 0 ? iou - powf(distance / diagonal, beta) : iou;
}

// Each score finds its place by counting those ahead of it. Of tied rows the last goes first.
// `order` counts rows from 1, so that the zeros after the last score end it.
KERNEL sort(Index count, const float* __restrict__ ranks, int* __restrict__ order, int rows, int classes) {
    FOR_EACH(item, count) {
        const Index image = item / classes / rows, category = item % classes;
        const int row = item / classes % rows;
        if (ranks[item] == 0) continue;
        int place = 0;
        for (int other = 0; other < rows; ++other) {
            const float rank = ranks[(image * rows + other) * classes + category];
            place += (rank != 0) & ((rank > ranks[item]) | ((rank == ranks[item]) & (other > row)));
        }
        order[(image * classes + category) * rows + place] = row + 1;
    }
}

// An item is one class of one image, whose boxes must be taken in turn.
KERNEL sweep(Index count, const float* __restrict__ boxes, const int* __restrict__ order,
             float* __restrict__ ranks, int rows, int classes, float thresh, float beta) {
    FOR_EACH(item, count) {
        const Index first_row = item / classes * rows - 1, category = item % classes;
        for (int place = 0; place < rows && order[item * rows + place]; ++place) {
            const Index row = first_row + order[item * rows + place];
            if (ranks[row * classes + category] == 0) continue;
            for (int later = place + 1; later < rows && order[item * rows + later]; ++later) {
                const Index other = first_row + order[item * rows + later];
                if (ranks[other * classes + category] == 0) continue;
                if (overlap(boxes + 4 * row, boxes + 4 * other, beta) > thresh) ranks[other * classes + category] = 0;
            }
        }
    }
}

KERNEL clear_suppressed(Index count, const float* __restrict__ before, const float* __restrict__ after,
                        float* __restrict__ scores, int classes) {
    FOR_EACH(item, count) {
        if (before[item / classes] != after[item / classes]) scores[item] = 0;
    }
}
