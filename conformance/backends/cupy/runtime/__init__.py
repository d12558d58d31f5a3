"""Arrays and kernel launches on the device in use, which is a GPU or the host standing in for one."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
from numpy.typing import DTypeLike

from conformance.arrays import Array
from conformance.backends.cupy.runtime.device import Device, DeviceArray
from conformance.backends.cupy.runtime.signatures import find_kernel

__all__ = ["Device", "DeviceArray", "copy", "download", "empty", "launch", "upload", "using", "zeros"]

_in_use: ContextVar[Device] = ContextVar("device")


@contextmanager
def using(device: Device) -> Iterator[None]:
    token = _in_use.set(device)
    try:
        with device.watching():
            yield
    finally:
        _in_use.reset(token)


def launch(name: str, count: int, *arguments: object) -> None:
    """Run `file.kernel` over `count` items. The arguments are those after the kernel's own `count`."""
    kernel = find_kernel(name)
    packed = kernel.pack(count, *arguments)
    if count:
        _in_use.get().launch(kernel, count, packed)


def empty(shape: Sequence[int], dtype: DTypeLike = np.float32) -> DeviceArray:
    owner, address = _in_use.get().allocate(math.prod(shape) * np.dtype(dtype).itemsize)
    return DeviceArray(owner, address, tuple(shape), np.dtype(dtype))


def zeros(shape: Sequence[int], dtype: DTypeLike = np.float32) -> DeviceArray:
    array = empty(shape, dtype)
    _in_use.get().clear(array.address, array.nbytes)
    return array


def copy(source: DeviceArray) -> DeviceArray:
    target = empty(source.shape, source.dtype)
    _in_use.get().copy(target.address, source.address, source.nbytes)
    return target


def upload(array: Array) -> DeviceArray:
    target = empty(array.shape, array.dtype)
    dense = np.ascontiguousarray(array)
    _in_use.get().copy(target.address, dense.ctypes.data, target.nbytes)
    return target


def download(source: DeviceArray) -> Array:
    array = np.empty(source.shape, source.dtype)
    _in_use.get().copy(array.ctypes.data, source.address, source.nbytes)
    return array
