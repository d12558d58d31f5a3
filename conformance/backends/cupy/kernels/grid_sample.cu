// A thread takes one point through all channels, so its taps are found once and stay in registers.
#include "stencil.cuh"

struct Volume {
    int channels, depth, height, width;

    DEVICE Index pixels() const { return Index(depth) * height * width; }
    // In the grid's order: x, y, z.
    DEVICE int size(int axis) const { return axis == 0 ? width : axis == 1 ? height : depth; }
};

// Every combination of one tap from each axis.
template <typename Real, int Axes, int Taps>
struct Patch {
    static constexpr int CELLS = Taps * Taps * (Axes == 3 ? Taps : 1);
    Index offset[CELLS];  // -1 outside the image
    Real weight[CELLS];
    Real slope[CELLS][Axes];

    DEVICE Patch(const Real* point, Volume volume, Padding padding, bool align_corners) {
        Stencil<Real, Taps> stencils[Axes];
#pragma unroll
        for (int axis = 0; axis < Axes; ++axis)
            stencils[axis] = stencil_at<Real, Taps>(point[axis], volume.size(axis), padding, align_corners);
#pragma unroll
        for (int cell = 0; cell < CELLS; ++cell) {
            const int taps[] = {cell % Taps, cell / Taps % Taps, cell / Taps / Taps};
            offset[cell] = 0;
            weight[cell] = 1;
#pragma unroll
            for (int axis = Axes - 1; axis >= 0; --axis) {
                const int index = stencils[axis].index[taps[axis]];
                offset[cell] = offset[cell] < 0 || index < 0 ? -1 : offset[cell] * volume.size(axis) + index;
                weight[cell] *= stencils[axis].weight[taps[axis]];
                slope[cell][axis] = stencils[axis].slope[taps[axis]];
#pragma unroll
                for (int other = 0; other < Axes; ++other)
                    if (other != axis) slope[cell][axis] *= stencils[other].weight[taps[other]];
            }
        }
    }

    DEVICE Real read(const Real* __restrict__ plane, int cell) const {
        return offset[cell] < 0 ? 0 : plane[offset[cell]];
    }
};

template <typename Real, int Axes, int Taps>
KERNEL forward(Index count, const Real* __restrict__ input, const Real* __restrict__ grid,
               Real* __restrict__ output, Volume volume, Index points, Padding padding, bool align_corners) {
    FOR_EACH(at, count) {
        const Patch<Real, Axes, Taps> patch(grid + at * Axes, volume, padding, align_corners);
        const Index first_plane = at / points * volume.channels, point = at % points;
        for (Index plane = first_plane; plane < first_plane + volume.channels; ++plane) {
            const Real* pixels = input + plane * volume.pixels();
            Real sum = patch.read(pixels, 0) * patch.weight[0];
#pragma unroll
            for (int cell = 1; cell < patch.CELLS; ++cell) sum += patch.read(pixels, cell) * patch.weight[cell];
            output[plane * points + point] = sum;
        }
    }
}

// `grad_input` starts at zero.
template <typename Real, int Axes, int Taps>
KERNEL backward(Index count, const Real* __restrict__ input, const Real* __restrict__ grid,
                const Real* __restrict__ grad_output, Real* __restrict__ grad_input,
                Real* __restrict__ grad_grid, Volume volume, Index points, Padding padding, bool align_corners) {
    FOR_EACH(at, count) {
        const Patch<Real, Axes, Taps> patch(grid + at * Axes, volume, padding, align_corners);
        const Index first_plane = at / points * volume.channels, point = at % points;
        Real sums[Axes] = {};
        for (Index plane = first_plane; plane < first_plane + volume.channels; ++plane) {
            const Index start = plane * volume.pixels();
            const Real gradient = grad_output[plane * points + point];
            if (Taps > 1) {
                Real slopes[Axes] = {};
#pragma unroll
                for (int cell = 0; cell < patch.CELLS; ++cell) {
                    const Real pixel = patch.read(input + start, cell);
#pragma unroll
                    for (int axis = 0; axis < Axes; ++axis) slopes[axis] += pixel * patch.slope[cell][axis];
                }
#pragma unroll
                for (int axis = 0; axis < Axes; ++axis) sums[axis] += slopes[axis] * gradient;
            }
#pragma unroll
            for (int cell = 0; cell < patch.CELLS; ++cell)
                if (patch.offset[cell] >= 0)
                    scatter_add(grad_input + start + patch.offset[cell], gradient * patch.weight[cell]);
        }
#pragma unroll
        for (int axis = 0; axis < Axes; ++axis) grad_grid[at * Axes + axis] = sums[axis];
    }
}

INSTANCE(forward<float, 2, 1>)
INSTANCE(forward<float, 2, 2>)
INSTANCE(forward<float, 2, 4>)
INSTANCE(forward<float, 3, 1>)
INSTANCE(forward<float, 3, 2>)
INSTANCE(forward<double, 2, 1>)
INSTANCE(forward<double, 2, 2>)
INSTANCE(forward<double, 2, 4>)
INSTANCE(forward<double, 3, 1>)
INSTANCE(forward<double, 3, 2>)
INSTANCE(backward<float, 2, 1>)
INSTANCE(backward<float, 2, 2>)
INSTANCE(backward<float, 2, 4>)
INSTANCE(backward<float, 3, 1>)
INSTANCE(backward<float, 3, 2>)
INSTANCE(backward<double, 2, 1>)
INSTANCE(backward<double, 2, 2>)
INSTANCE(backward<double, 2, 4>)
INSTANCE(backward<double, 3, 1>)
INSTANCE(backward<double, 3, 2>)
