from conformance.backends.cupy.channels import Channels
from conformance.backends.cupy.runtime import DeviceArray, empty, launch


def activate(x: DeviceArray, name: str) -> DeviceArray:
    y = empty(x.shape)
    if name.startswith("normalize_channels"):
        launch("activations.share", x.size // x.shape[1], x, y, Channels.of(x), name)
    else:
        launch("activations.forward", x.size, x, y, name)
    return y


def back_through(delta: DeviceArray, x: DeviceArray, name: str) -> DeviceArray:
    """The delta before the activation, whose input was `x`."""
    x_delta = empty(x.shape)
    launch("activations.backward", x.size, x, delta, x_delta, name)
    return x_delta


def activation(x: DeviceArray, *, activation: str) -> DeviceArray:
    return activate(x, activation)


def activation_backward(
    x: DeviceArray, delta: DeviceArray, *, previous_delta: DeviceArray | None, activation: str
) -> DeviceArray:
    return back_through(delta, x, activation)


def logistic(x: DeviceArray) -> DeviceArray:
    return activate(x, "logistic")
