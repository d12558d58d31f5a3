// Box decoding. An item is one anchor in one cell; its fields lie a plane apart.
#include "prelude.cuh"

enum class Head { yolo, new_coords, gaussian, region, fork_region };

struct Grid {
    int anchors, classes, height, width;
};

struct View {
    int net_height, net_width, filled_height, filled_width, unit_height, unit_width;
};

DEVICE float logistic(float x) { return 1 / (1 + expf(-x)); }

// `sizes` holds each anchor's width and height, in cells for a region and otherwise in pixels.
KERNEL decode(Index count, const float* __restrict__ x, const float* __restrict__ sizes,
              float* __restrict__ boxes, float* __restrict__ objectness, float* __restrict__ scores, Head head,
              Grid grid, View view, float scale_x_y, float point_shift, bool softmax, float thresh) {
    const Index plane = Index(grid.height) * grid.width;
    const int step = head == Head::gaussian ? 2 : 1, first_class = 4 * step + 1;
    const bool is_region = head == Head::region || head == Head::fork_region;
    FOR_EACH(item, count) {
        const Index cell = item % plane;
        const float* fields = x + item / plane * (first_class + grid.classes) * plane + cell;
        const auto raw = [=](int field) { return fields[field * plane]; };
        const auto squashed = [=](int field) { return head == Head::new_coords ? raw(field) : logistic(raw(field)); };

        for (int axis = 0; axis < 2; ++axis) {
            const int cells = axis ? grid.height : grid.width, net = axis ? view.net_height : view.net_width;
            const int filled = axis ? view.filled_height : view.filled_width;
            const float gain = float(axis ? view.unit_height : view.unit_width) / filled;
            const float stride = float(net) / cells, extent = raw((2 + axis) * step);
            const float growth = head == Head::new_coords ? 4 * extent * extent : expf(extent);
            const float size = growth * sizes[item / plane % grid.anchors * 2 + axis] * (is_region ? stride : 1);
            const float offset = (squashed(axis * step) - 0.5f) * scale_x_y + 0.5f;
            const float point = ((axis ? cell / grid.width : cell % grid.width) + offset) * stride;
            const float center = point_shift ? point + point_shift * size : point;
            boxes[item * 4 + axis] = (center - 0.5f * (net - filled)) * gain;
            boxes[item * 4 + 2 + axis] = size * gain;
        }

        float weight = squashed(first_class - 1);
        const float reported = head == Head::fork_region ? 1 : weight > thresh ? weight : 0;
        objectness[item] = reported;
        if (head == Head::gaussian) weight *= 1 - (squashed(1) + squashed(3) + squashed(5) + squashed(7)) / 4;

        float top = -LARGEST_FLOAT, total = 0;
        if (softmax) {
            for (int k = 0; k < grid.classes; ++k) top = fmaxf(top, raw(first_class + k));
            for (int k = 0; k < grid.classes; ++k) total += expf(raw(first_class + k) - top);
        }
        for (int k = 0; k < grid.classes; ++k) {
            const int field = first_class + k;
            const float alone = head == Head::fork_region ? raw(field) : squashed(field);
            const float score = weight * (softmax ? expf(raw(field) - top) / total : alone);
            scores[item * grid.classes + k] = reported != 0 && score > thresh ? score : 0;
        }
    }
}
