"""darknet's shared library through ctypes. It exits and crashes freely, so it belongs in a worker."""

import ctypes
import ctypes.util
import math
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from conformance.arrays import Array
from conformance.backends.darknet.builds import BUILDS, Build, Fields
from conformance.backends.darknet.overruns import decline_loading_crash
from conformance.backends.darknet.patches import patch_layers, patch_workspace, stand_in_truth
from conformance.workers.backend import Unavailable

_GPU_SYMBOLS = ("forward_network_gpu", "_Z15get_cuda_streamv")
_FENV_BYTES = 64  # more than any platform's fenv_t
_PROBE_CFG = "[net]\nbatch=1\nchannels=3\nheight=5\nwidth=7\n[upsample]\n[upsample]\n"
_PROBE_SHAPES = [(3, 10, 14), (3, 20, 28)]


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
            memoryview((ctypes.c_float * math.prod(shape)).from_address(self[name])), np.float32
        ).reshape(shape)

    def _cell(self, name: str) -> Any:
        offset, kind = self.fields[name]
        return kind.from_address(self.address + offset)


Argument = Struct | Path | Array | ctypes.Structure | ctypes.c_void_p | int | float | None


class Library:
    def __init__(self, path: Path) -> None:
        self._libm = ctypes.CDLL(ctypes.util.find_library("m"))
        # Loading turns on flush-to-zero for the thread. darknet keeps it; the code that draws cases must not.
        self._own_environment = self._environment()
        self._library = ctypes.CDLL(str(path.resolve()))
        self._darknet_environment = self._environment()
        self._libm.fesetenv(self._own_environment)
        self.build = self._identify(path)
        self._check_layout(path)

    def call(self, function: str, *arguments: Argument, returns: Any = None) -> Any:
        entry = getattr(self._library, self.build.symbols.get(function, function))
        entry.restype = returns
        converted = [_as_argument(argument) for argument in arguments]
        self._libm.fesetenv(self._darknet_environment)
        try:
            return entry(*converted)
        finally:
            self._libm.fesetenv(self._own_environment)

    def load(self, cfg: Path, weights: Path) -> Struct:
        """The network is never freed: darknet's destructor frees some buffers twice."""
        decline_loading_crash(cfg, self.build.dialect)
        network = self._parse(cfg)
        if self.build.needs_patches:
            patch_layers(self.layers(network))
            patch_workspace(network, self.layers(network))
        self.call("load_weights", network, weights)
        return network

    def layers(self, network: Struct) -> list[Struct]:
        first, size = network["layers"], self.build.layer_size
        return [Struct(first + index * size, self.build.layer) for index in range(network["n"])]

    def predict(self, network: Struct, x: Array) -> None:
        truth = stand_in_truth(self.layers(network)) if self.build.needs_patches else None
        if truth is None:
            self.call(self.build.predict, network, x)
        else:  # darknet's own function would clear the truth
            network["input"], network["truth"], network["delta"], network["train"] = x, truth, None, False
            self.call("forward_network", network)

    def output(self, layer: Struct) -> Array:
        """A view of what the next layer reads: with its shape where darknet knows one, else flat."""
        if "antialiasing" in layer.fields and layer["antialiasing"]:
            layer = Struct(layer["input_layer"], layer.fields)
        shape = (layer["out_c"], layer["out_h"], layer["out_w"])
        size = layer["outputs"]
        rows = layer["batch"] * max(layer["steps"], 1)  # a recurrent layer's batch is that of one step
        return layer.floats("output", (rows, *(shape if math.prod(shape) == size else (size,))))

    def _identify(self, path: Path) -> Build:
        if any(hasattr(self._library, symbol) for symbol in _GPU_SYMBOLS):
            raise Unavailable(
                f"{path} was built with CUDA, which moves its structs' fields; build with GPU=0"
            )
        for build in BUILDS:
            if hasattr(self._library, build.marker):
                return build
        raise Unavailable(f"{path} is neither {' nor '.join(build.title for build in BUILDS)}")

    def _check_layout(self, path: Path) -> None:
        """Another commit may have moved the fields; reading a known network back shows it."""
        with tempfile.TemporaryDirectory() as folder:
            cfg = Path(folder) / "probe.cfg"
            cfg.write_text(_PROBE_CFG)
            layers = self.layers(self._parse(cfg))
        if [(layer["out_c"], layer["out_h"], layer["out_w"]) for layer in layers] != _PROBE_SHAPES:
            raise Unavailable(f"{path} lays out its structs unlike the known commit of {self.build.title}")

    def _parse(self, cfg: Path) -> Struct:
        # The fork's parser returns its network by value, but this loader returns a pointer in both.
        return Struct(self.call("load_network", cfg, None, 0, returns=ctypes.c_void_p), self.build.network)

    def _environment(self) -> ctypes.Array[ctypes.c_char]:
        environment = ctypes.create_string_buffer(_FENV_BYTES)
        self._libm.fegetenv(environment)
        return environment


def _as_argument(argument: Argument) -> Any:
    if isinstance(argument, np.ndarray):
        return ctypes.c_void_p(argument.ctypes.data)
    if isinstance(argument, float):
        return ctypes.c_float(argument)
    if isinstance(argument, Struct):
        return ctypes.c_void_p(argument.address)
    return os.fsencode(argument) if isinstance(argument, Path) else argument
