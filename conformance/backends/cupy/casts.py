from conformance.backends.cupy.runtime import DeviceArray, empty, launch


def to_float16(x: DeviceArray, *, rounding: str) -> DeviceArray:
    y = empty(x.shape, "float16")
    launch("casts.to_float16", x.size, x, y, rounding)
    return y


def from_float16(x: DeviceArray) -> DeviceArray:
    y = empty(x.shape)
    launch("casts.from_float16", x.size, x, y)
    return y
