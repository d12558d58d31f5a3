// im2col and col2im. The cells are laid out [plane, down, across, position].
#include "windows.cuh"

KERNEL unfold(Index count, const float* __restrict__ image, float* __restrict__ cells, Windows windows) {
    const int size = windows.size;
    FOR_EACH(at, count) {
        const Index position = at % windows.positions(), cell = at / windows.positions();
        const Index pixel = windows.pixel(position, cell / size % size, cell % size);
        cells[at] = pixel < 0 ? 0 : image[cell / size / size * windows.pixels() + pixel];
    }
}

// Each pixel gathers from the windows over it, so this needs no atomics.
KERNEL fold(Index count, const float* __restrict__ cells, const float* __restrict__ previous,
            float* __restrict__ image, Windows windows) {
    const int size = windows.size;
    FOR_EACH(at, count) {
        const Index plane = at / windows.pixels();
        const int y = at / windows.width % windows.height + windows.margin;
        const int x = at % windows.width + windows.margin;
        float sum = 0;
        for (int down = y % windows.stride_y; down < size && down <= y; down += windows.stride_y) {
            for (int across = x % windows.stride_x; across < size && across <= x; across += windows.stride_x) {
                const Index row = (y - down) / windows.stride_y, column = (x - across) / windows.stride_x;
                const Index cell = (plane * size + down) * size + across;
                if (row < windows.rows && column < windows.columns)
                    sum += cells[cell * windows.positions() + row * windows.columns + column];
            }
        }
        image[at] = onto(previous, at, sum);
    }
}
