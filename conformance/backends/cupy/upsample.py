from conformance.backends.cupy.runtime import DeviceArray, copy, empty, launch, zeros


def upsample(x: DeviceArray, *, stride: int, scale: float) -> DeviceArray:
    batch, channels, height, width = x.shape
    if stride > 0:
        output = empty((batch, channels, height * stride, width * stride))
        launch("upsample.repeat", x.size * stride, x, output, width * stride, stride, scale)
    else:
        output = empty((batch, channels, height // -stride, width // -stride))
        launch("upsample.sum_blocks", output.size, x, None, output, output.shape[3], -stride, scale)
    return output


def upsample_backward(
    x: DeviceArray, delta: DeviceArray, *, previous_delta: DeviceArray | None, stride: int, scale: float
) -> DeviceArray:
    if stride > 0:
        x_delta = empty(x.shape)
        launch("upsample.sum_blocks", x.size, delta, previous_delta, x_delta, x.shape[3], stride, scale)
    else:
        x_delta = zeros(x.shape) if previous_delta is None else copy(previous_delta)
        step = -stride
        launch("upsample.repeat", delta.size * step, delta, x_delta, delta.shape[3] * step, step, scale)
    return x_delta
