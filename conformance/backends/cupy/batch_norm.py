"""Batch normalisation, without its scales and biases."""

from conformance.backends.cupy.channels import Channels
from conformance.backends.cupy.runtime import DeviceArray, empty, launch


def batch_statistics(x: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
    mean, variance = empty(x.shape[1:2]), empty(x.shape[1:2])
    launch("batch_norm.statistics", mean.size, x, mean, variance, Channels.of(x))
    return mean, variance


def normalize(x: DeviceArray, mean: DeviceArray, variance: DeviceArray, dialect: str) -> DeviceArray:
    inside_root, outside_root = (0.0, 1e-6) if dialect == "pjreddie" else (1e-5, 0.0)
    y = empty(x.shape)
    launch("batch_norm.forward", x.size, x, mean, variance, y, Channels.of(x), inside_root, outside_root)
    return y


def normalize_backward(
    x: DeviceArray, delta: DeviceArray, mean: DeviceArray, variance: DeviceArray
) -> DeviceArray:
    x_delta = empty(x.shape)
    launch("batch_norm.backward", mean.size, x, delta, mean, variance, x_delta, Channels.of(x))
    return x_delta
