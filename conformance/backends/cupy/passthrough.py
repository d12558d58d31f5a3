"""The fork's [empty], apart from the modules that use the allocator of the same name."""

from conformance.backends.cupy.runtime import DeviceArray, copy


def empty(x: DeviceArray) -> DeviceArray:
    return copy(x)
