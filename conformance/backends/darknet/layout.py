"""Where darknet's structs keep the fields that the driver uses: 64-bit Linux, built without CUDA."""

from collections.abc import Mapping
from ctypes import c_int, c_void_p
from dataclasses import dataclass
from typing import Any

Fields = Mapping[str, tuple[int, Any]]  # by name: the offset and the C type


@dataclass(frozen=True)
class Layout:
    layer_size: int
    layer: Fields
    network: Fields


def _fields(integers: Mapping[str, int], pointers: Mapping[str, int]) -> Fields:
    kinds = ((integers, c_int), (pointers, c_void_p))
    return {name: (offset, kind) for offsets, kind in kinds for name, offset in offsets.items()}


PJREDDIE = Layout(
    layer_size=1184,
    layer=_fields(
        integers={"batch": 72, "outputs": 88, "out_h": 120, "out_w": 124, "out_c": 128},
        pointers={
            "cost": 472,
            "bias_updates": 568,
            "scale_updates": 584,
            "weight_updates": 600,
            "delta": 608,
            "output": 616,
        },
    ),
    network=_fields(
        integers={"n": 0, "train": 248},
        pointers={"layers": 32, "input": 216, "truth": 224, "delta": 232},
    ),
)
