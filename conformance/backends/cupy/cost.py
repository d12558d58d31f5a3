from typing import Any

from conformance.backends.cupy.channels import channel_sums
from conformance.backends.cupy.runtime import DeviceArray, empty, launch, zeros

_TYPES = ("masked", "L1", "smooth", "seg", "wgan")
_CUDA_DIALECT = "pjreddie-gpu"


def cost(
    x: DeviceArray,
    *,
    truth: DeviceArray | None,
    type: str,
    scale: float,
    smooth: float,
    noobj: float,
    ratio: float,
    thresh: float,
    dialect: str,
) -> tuple[DeviceArray, DeviceArray, DeviceArray]:
    if truth is None:
        return zeros(x.shape), zeros(x.shape), zeros(())
    error, delta = empty(x.shape), empty(x.shape)
    rule = (type if type in _TYPES else "sse", dialect != _CUDA_DIALECT)
    launch("cost.forward", x.size, x, truth, error, delta, *rule, x[0].size, smooth, noobj, thresh)
    return error, delta, channel_sums(error.reshape(x.shape[0], 1, -1)).reshape()


def cost_backward(x: DeviceArray, *, previous_delta: DeviceArray | None, **options: Any) -> DeviceArray:
    _, delta, _ = cost(x, **options)
    # Smoothing moves the truths off the mask's value.
    clears = options["type"] == "masked" and options["dialect"] == _CUDA_DIALECT and not options["smooth"]
    masking_truth = options["truth"] if clears else None
    x_delta = empty(x.shape)
    launch("cost.backward", x.size, delta, previous_delta, masking_truth, x_delta, options["scale"])
    return x_delta
