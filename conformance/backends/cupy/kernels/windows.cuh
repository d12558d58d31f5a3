// Square windows that slide over a plane.
#pragma once
#include "prelude.cuh"

struct Windows {
    int height, width, size, stride_y, stride_x, margin, rows, columns, dilation;

    DEVICE Index pixels() const { return Index(height) * width; }
    DEVICE Index positions() const { return Index(rows) * columns; }
    // The pixel that a cell of the window at `position` covers, or -1 in the padding.
    DEVICE Index pixel(Index position, int down, int across) const {
        const Index y = position / columns * stride_y + (down - margin) * dilation;
        const Index x = position % columns * stride_x + (across - margin) * dilation;
        return y >= 0 && y < height && x >= 0 && x < width ? y * width + x : -1;
    }
};
