#include "windows.cuh"

// Where the first of a window's largest cells is, or -1 if none is above the lowest float.
DEVICE Index winner(const float* x, Windows windows, Index window) {
    const Index plane = window / windows.positions() * windows.pixels(), position = window % windows.positions();
    Index best = -1;
    float top = -LARGEST_FLOAT;
    for (int down = 0; down < windows.size; ++down) {
        for (int across = 0; across < windows.size; ++across) {
            const Index pixel = windows.pixel(position, down, across);
            if (pixel >= 0 && x[plane + pixel] > top) {
                best = plane + pixel;
                top = x[best];
            }
        }
    }
    return best;
}

KERNEL forward(Index count, const float* __restrict__ x, float* __restrict__ y, Windows windows) {
    FOR_EACH(window, count) {
        const Index best = winner(x, windows, window);
        y[window] = best < 0 ? -LARGEST_FLOAT : x[best];
    }
}

KERNEL backward(Index count, const float* __restrict__ x, const float* __restrict__ delta, float* x_delta,
                Windows windows) {
    FOR_EACH(window, count) {
        const Index best = winner(x, windows, window);
        if (best >= 0) scatter_add(x_delta + best, delta[window]);
    }
}

// Output channel g is the largest of the channels g, g + groups, and so on.
KERNEL depth(Index count, const float* __restrict__ x, float* __restrict__ y, int channels, int groups,
             Index pixels) {
    FOR_EACH(at, count) {
        const float* column = x + at / pixels / groups * channels * pixels + at % pixels;
        float top = -LARGEST_FLOAT;
        for (Index channel = at / pixels % groups; channel < channels; channel += groups) {
            top = fmaxf(top, column[channel * pixels]);
        }
        y[at] = top;
    }
}
