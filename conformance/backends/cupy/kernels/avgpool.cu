#include "reduce.cuh"
#include "windows.cuh"

ROW_KERNEL whole(Index count, const float* __restrict__ x, float* __restrict__ y, Index pixels) {
    FOR_EACH_ROW(plane, count) {
        const float sum = row_sum(pixels, [&](Index pixel) { return x[plane * pixels + pixel]; });
        if (leads_row()) y[plane] = sum / pixels;
    }
}

KERNEL spread(Index count, const float* __restrict__ delta, const float* __restrict__ previous,
              float* __restrict__ x_delta, Index pixels) {
    FOR_EACH(at, count) x_delta[at] = onto(previous, at, delta[at / pixels] / pixels);
}

// The mean of the cells that lie inside the image.
KERNEL local(Index count, const float* __restrict__ x, float* __restrict__ y, Windows windows) {
    FOR_EACH(window, count) {
        const float* plane = x + window / windows.positions() * windows.pixels();
        float sum = 0, cells = 0;
        for (int cell = 0; cell < windows.size * windows.size; ++cell) {
            const Index pixel = windows.pixel(window % windows.positions(), cell / windows.size, cell % windows.size);
            if (pixel >= 0) {
                sum += plane[pixel];
                ++cells;
            }
        }
        y[window] = sum / cells;
    }
}

// Weights of 1, 2, 1 along each axis of a window of 3, and of 1, 1 along those of a window of 2.
KERNEL blur(Index count, const float* __restrict__ x, float* __restrict__ y, Windows windows) {
    const auto weight = [&](int tap) { return windows.size == 3 && tap != 1 ? 0.25f : 0.5f; };
    FOR_EACH(window, count) {
        const float* plane = x + window / windows.positions() * windows.pixels();
        float sum = 0;
        for (int down = 0; down < windows.size; ++down) {
            for (int across = 0; across < windows.size; ++across) {
                const Index pixel = windows.pixel(window % windows.positions(), down, across);
                if (pixel >= 0) sum += weight(down) * weight(across) * plane[pixel];
            }
        }
        y[window] = sum;
    }
}
