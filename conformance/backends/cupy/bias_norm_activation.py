"""What follows the sums in a layer with weights."""

from conformance.backends.cupy.activations import activate, back_through
from conformance.backends.cupy.batch_norm import batch_statistics, normalize, normalize_backward
from conformance.backends.cupy.channels import channel_sums, scale_and_shift
from conformance.backends.cupy.runtime import DeviceArray


def finish(
    y: DeviceArray,
    biases: DeviceArray,
    *,
    scales: DeviceArray | None,
    rolling_mean: DeviceArray | None,
    rolling_variance: DeviceArray | None,
    activation: str,
    dialect: str,
    train: bool = False,
) -> DeviceArray:
    if scales is not None and train:
        y = normalize(y, *batch_statistics(y), dialect)
    elif rolling_mean is not None and rolling_variance is not None:
        y = normalize(y, rolling_mean, rolling_variance, dialect)
    return activate(scale_and_shift(y, scales, biases), activation)


def finish_backward(
    sums: DeviceArray,
    biases: DeviceArray,
    delta: DeviceArray,
    *,
    scales: DeviceArray | None,
    activation: str,
    dialect: str,
) -> tuple[DeviceArray, DeviceArray, DeviceArray | None]:
    """The deltas of the sums, the biases and the scales."""
    if scales is None:
        delta = back_through(delta, scale_and_shift(sums, None, biases), activation)
        return delta, channel_sums(delta), None
    mean, variance = batch_statistics(sums)
    normalized = normalize(sums, mean, variance, dialect)
    delta = back_through(delta, scale_and_shift(normalized, scales, biases), activation)
    sums_delta = normalize_backward(sums, scale_and_shift(delta, scales, None), mean, variance)
    return sums_delta, channel_sums(delta), channel_sums(delta, normalized)


def add(x: DeviceArray, addend: DeviceArray | None) -> DeviceArray:
    return scale_and_shift(x.reshape(1, -1), None, addend).reshape(*x.shape)
