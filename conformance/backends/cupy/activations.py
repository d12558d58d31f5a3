from conformance.backends.cupy.runtime import DeviceArray, empty, launch


def activate(x: DeviceArray, name: str) -> DeviceArray:
    y = empty(x.shape)
    launch("activations.forward", x.size, x, y, name)
    return y


def back_through(delta: DeviceArray, x: DeviceArray, name: str) -> DeviceArray:
    """The delta before the activation, whose input was `x`."""
    x_delta = empty(x.shape)
    launch("activations.backward", x.size, x, delta, x_delta, name)
    return x_delta
