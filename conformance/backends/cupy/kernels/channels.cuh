// A tensor seen as [batch, channels, plane].
#pragma once
#include "prelude.cuh"

struct Channels {
    int batch, channels, plane;

    DEVICE int channel_of(Index at) const { return at / plane % channels; }
    DEVICE Index per_channel() const { return Index(batch) * plane; }
    // Where a channel's element number `item` is, counting through the batch.
    DEVICE Index offset(Index channel, Index item) const {
        return (item / plane * channels + channel) * plane + item % plane;
    }
};
