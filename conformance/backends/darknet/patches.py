"""What pjreddie's constructors forget, supplied to any loaded network so that its layers can run."""

import ctypes
import ctypes.util
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.arrays import Array

Struct = Any  # the library's view of a C struct

# Values of darknet's LAYER_TYPE.
_DECONVOLUTIONAL, _LOCAL, _CRNN, _BATCHNORM, _ISEG = 1, 12, 18, 19, 24

REMARKS = {
    **dict.fromkeys(("deconvolutional", "deconvolutional_backward"), "patched: groups is set to 1"),
    **dict.fromkeys(("local", "local_backward", "crnn"), "patched: it is given the workspace that it uses"),
    "batchnorm": "patched: the scratch buffers x and x_norm are allocated",
    "iseg": "patched: it is given a truth that holds no instance",
}


def allocate_floats(count: int) -> int:
    """Zeros from C's own heap, which darknet may reallocate."""
    calloc = ctypes.CDLL(ctypes.util.find_library("c")).calloc
    calloc.restype, calloc.argtypes = ctypes.c_void_p, [ctypes.c_size_t, ctypes.c_size_t]
    return int(calloc(count, ctypes.sizeof(ctypes.c_float)))


def _batchnorm(layer: Struct) -> None:
    for name in ("x", "x_norm"):
        layer[name] = allocate_floats(layer["batch"] * layer["outputs"])


def _deconvolutional(layer: Struct) -> None:
    layer["groups"] = 1


_PATCHES: dict[int, Callable[[Struct], None]] = {_BATCHNORM: _batchnorm, _DECONVOLUTIONAL: _deconvolutional}


def patch_layers(layers: Sequence[Struct]) -> None:
    for layer in layers:
        if patch := _PATCHES.get(layer["type"]):
            patch(layer)


def patch_workspace(network: Struct, layers: Sequence[Struct]) -> None:
    """[local] states its need in floats where bytes are meant, and [crnn] leaves out its convolutions'."""
    if any(layer["type"] in (_LOCAL, _CRNN) for layer in layers):
        inner = [
            replace(layer, address=layer[name])
            for layer in layers
            if layer["type"] == _CRNN
            for name in ("input_layer", "self_layer")
        ]
        network["workspace"] = allocate_floats(max(layer["workspace_size"] for layer in (*layers, *inner)))


def stand_in_truth(layers: Sequence[Struct]) -> Array | None:
    """[iseg] reads truth even at inference. A negative class ends its list of instances."""
    if not any(layer["type"] == _ISEG for layer in layers):
        return None
    size = max(layer["batch"] * max(layer["truths"], layer["outputs"]) for layer in layers)
    return np.full(size, -1, np.float32)
