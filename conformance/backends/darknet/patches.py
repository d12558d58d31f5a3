"""What pjreddie's constructors forget, supplied to any loaded network so that its layers can run."""

import ctypes
import ctypes.util
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from conformance.arrays import Array

if TYPE_CHECKING:
    from conformance.backends.darknet.library import Struct

# Values of darknet's LAYER_TYPE.
_BATCHNORM, _ISEG = 19, 24

REMARKS = {
    "batchnorm": "patched: the scratch buffers x and x_norm are allocated",
    "iseg": "patched: it is given a truth that holds no instance",
}


def allocate_floats(count: int) -> int:
    """Zeros from C's own heap, which darknet may reallocate."""
    calloc = ctypes.CDLL(ctypes.util.find_library("c")).calloc
    calloc.restype, calloc.argtypes = ctypes.c_void_p, [ctypes.c_size_t, ctypes.c_size_t]
    return int(calloc(count, ctypes.sizeof(ctypes.c_float)))


def _batchnorm(layer: "Struct") -> None:
    for name in ("x", "x_norm"):
        layer[name] = allocate_floats(layer["batch"] * layer["outputs"])


_PATCHES: dict[int, Callable[["Struct"], None]] = {_BATCHNORM: _batchnorm}


def patch_layers(layers: Sequence["Struct"]) -> None:
    for layer in layers:
        if patch := _PATCHES.get(layer["type"]):
            patch(layer)


def stand_in_truth(layers: Sequence["Struct"]) -> Array | None:
    """[iseg] reads truth even at inference. A negative class ends its list of instances."""
    if not any(layer["type"] == _ISEG for layer in layers):
        return None
    size = max(layer["batch"] * max(layer["truths"], layer["outputs"]) for layer in layers)
    return np.full(size, -1, np.float32)
