"""What a device must do, and an array in its memory."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from conformance.arrays import Array


class Device(Protocol):
    name: str
    version: str

    def allocate(self, nbytes: int) -> tuple[object, int]:
        """An address, and the object that keeps it allocated."""

    def clear(self, address: int, nbytes: int) -> None: ...

    def copy(self, target: int, source: int, nbytes: int) -> None:
        """Either address may be the host's."""

    def launch(self, kernel: Any, count: int, arguments: Sequence[Array]) -> None:
        """Each argument is an array of one element, with the parameter's bytes."""

    def watching(self) -> AbstractContextManager[None]:
        """Turns the errors that leave the device unusable into `WorkerSpoiled`."""


@dataclass(frozen=True, eq=False)
class DeviceArray:
    """Dense, in row-major order. It has no arithmetic: that is the kernels' job."""

    owner: object
    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def reshape(self, *shape: int) -> "DeviceArray":
        """A view. One length may be −1."""
        if -1 in shape:
            rest = self.size // -math.prod(shape)
            shape = tuple(rest if length == -1 else length for length in shape)
        if math.prod(shape) != self.size:
            raise ValueError(f"cannot reshape {self.shape} to {shape}")
        return replace(self, shape=shape)

    def __getitem__(self, key: int | slice) -> "DeviceArray":
        """A view of one row, or of consecutive rows, of the first axis."""
        rows = range(self.shape[0])[key]
        if isinstance(rows, int):
            return self[rows : rows + 1].reshape(*self.shape[1:])
        if rows.step != 1:
            raise ValueError("a view cannot skip rows")
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        address = self.address + rows.start * row_bytes
        return replace(self, address=address, shape=(len(rows), *self.shape[1:]))
