from conformance.backends.cupy.batch_norm import batch_statistics, normalize
from conformance.backends.cupy.channels import Channels, scale_and_shift
from conformance.backends.cupy.runtime import DeviceArray, copy, empty, launch


def batchnorm(
    x: DeviceArray,
    scales: DeviceArray,
    rolling_mean: DeviceArray,
    rolling_variance: DeviceArray,
    *,
    biases: DeviceArray | None,
    train: bool,
    dialect: str,
) -> DeviceArray:
    mean, variance = batch_statistics(x) if train else (rolling_mean, rolling_variance)
    return scale_and_shift(normalize(x, mean, variance, dialect), scales, biases)


def normalization(x: DeviceArray, *, size: int, alpha: float, beta: float, kappa: float) -> DeviceArray:
    y = empty(x.shape)
    launch("normalizations.local_response", x.size, x, y, Channels.of(x), size, alpha, beta, kappa)
    return y


def l2norm(x: DeviceArray, *, dialect: str) -> DeviceArray:
    if len(x.shape) == 2:
        return copy(x)
    y = empty(x.shape)
    launch(
        "normalizations.unit_length", x.size // x.shape[1], x, y, Channels.of(x), dialect == "pjreddie-gpu"
    )
    return y
