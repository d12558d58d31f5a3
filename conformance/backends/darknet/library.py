"""darknet's shared library through ctypes. It exits and crashes freely, so it belongs in a worker."""

import ctypes
import ctypes.util
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from conformance.arrays import Array
from conformance.backends.darknet.layout import Fields, Layout

_FENV_BYTES = 64  # more than any platform's fenv_t


@dataclass(frozen=True)
class Struct:
    """A C struct's fields, by name."""

    address: int
    fields: Fields

    def __getitem__(self, name: str) -> int:
        return self._cell(name).value or 0

    def __setitem__(self, name: str, value: int | Array | None) -> None:
        """The caller keeps an array alive for as long as darknet may use it."""
        self._cell(name).value = value.ctypes.data if isinstance(value, np.ndarray) else value or 0

    def floats(self, name: str, shape: Sequence[int]) -> Array:
        """A view of the buffer that a field points to."""
        return np.frombuffer(
            (ctypes.c_float * math.prod(shape)).from_address(self[name]), np.float32
        ).reshape(shape)

    def _cell(self, name: str) -> Any:
        offset, kind = self.fields[name]
        return kind.from_address(self.address + offset)


class Library:
    def __init__(self, path: Path, layout: Layout) -> None:
        self.layout = layout
        self._libm = ctypes.CDLL(ctypes.util.find_library("m"))
        # Loading turns on flush-to-zero for the thread. darknet keeps it; the code that draws cases must not.
        self._own_environment = self._environment()
        self._library = ctypes.CDLL(str(path.resolve()))
        self._darknet_environment = self._environment()
        self._libm.fesetenv(self._own_environment)

    def call(self, function: str, *arguments: Struct | Path | int, returns: Any = None) -> Any:
        entry = getattr(self._library, function)
        entry.restype = returns
        converted = [_as_argument(argument) for argument in arguments]
        self._libm.fesetenv(self._darknet_environment)
        try:
            return entry(*converted)
        finally:
            self._libm.fesetenv(self._own_environment)

    def parse(self, cfg: Path) -> Struct:
        """The network is never freed: darknet's destructor frees some buffers twice."""
        return Struct(self.call("parse_network_cfg", cfg, returns=ctypes.c_void_p), self.layout.network)

    def layers(self, network: Struct) -> list[Struct]:
        first, size = network["layers"], self.layout.layer_size
        return [Struct(first + index * size, self.layout.layer) for index in range(network["n"])]

    def _environment(self) -> ctypes.Array[ctypes.c_char]:
        environment = ctypes.create_string_buffer(_FENV_BYTES)
        self._libm.fegetenv(environment)
        return environment


def _as_argument(argument: Struct | Path | int) -> Any:
    if isinstance(argument, Struct):
        return ctypes.c_void_p(argument.address)
    return os.fsencode(argument) if isinstance(argument, Path) else argument
