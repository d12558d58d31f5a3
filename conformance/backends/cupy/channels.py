"""Work by channel, which is axis 1."""

import math
from typing import NamedTuple

from conformance.backends.cupy.runtime import DeviceArray, empty, launch


class Channels(NamedTuple):
    batch: int
    channels: int
    plane: int

    @classmethod
    def of(cls, x: DeviceArray) -> "Channels":
        return cls(x.shape[0], x.shape[1], math.prod(x.shape[2:]))


def scale_and_shift(x: DeviceArray, scales: DeviceArray | None, biases: DeviceArray | None) -> DeviceArray:
    y = empty(x.shape)
    launch("channels.scale_and_shift", x.size, x, scales, biases, y, Channels.of(x))
    return y


def channel_sums(x: DeviceArray, factors: DeviceArray | None = None) -> DeviceArray:
    sums = empty(x.shape[1:2])
    launch("channels.sum", sums.size, x, factors, sums, Channels.of(x))
    return sums
