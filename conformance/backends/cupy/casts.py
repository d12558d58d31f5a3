from conformance.backends.cupy.runtime import DeviceArray, empty, launch


def to_float16(x: DeviceArray, *, rounding: str) -> DeviceArray:
    y = empty(x.shape, "float16")
    launch("casts.to_float16", x.size, x, y, rounding)
    return y


def from_float16(x: DeviceArray) -> DeviceArray:
    y = empty(x.shape)
    launch("casts.from_float16", x.size, x, y)
    return y


def float64_to_float16(x: DeviceArray) -> DeviceArray:
    y = empty(x.shape, "float16")
    launch("casts.float64_to_float16", x.size, x, y)
    return y


def to_bfloat16(x: DeviceArray) -> DeviceArray:
    import ml_dtypes  # only when needed: importing it takes over a second

    y = empty(x.shape, ml_dtypes.bfloat16)
    launch("casts.to_bfloat16", x.size, x, y)
    return y


def from_bfloat16(x: DeviceArray) -> DeviceArray:
    y = empty(x.shape)
    launch("casts.from_bfloat16", x.size, x, y)
    return y
