"""The darknets as shared libraries: their structs (64-bit Linux, built without CUDA) and entry points."""

from collections.abc import Mapping
from ctypes import c_int, c_void_p
from dataclasses import dataclass, field, replace
from typing import Any

from conformance.dialects import DialectName

Fields = Mapping[str, tuple[int, Any]]  # by name: the offset and the C type


@dataclass(frozen=True)
class Build:
    dialect: DialectName
    title: str
    marker: str  # a symbol that tells this darknet from those after it in `BUILDS`
    predict: str  # takes pointers to the network and the input
    trains: bool  # whether the driver can run its training passes
    needs_patches: bool
    layer_size: int
    layer: Fields
    network: Fields
    folded_network_size: int = 0  # of the struct that `fuse_conv_batchnorm` takes by value, if there is one
    lists_boxes_by_anchor: bool = False  # and not by cell
    symbols: Mapping[str, str] = field(default_factory=dict)  # of functions that it exports under other names


def _fields(integers: Mapping[str, int], pointers: Mapping[str, int]) -> Fields:
    kinds = ((integers, c_int), (pointers, c_void_p))
    return {name: (offset, kind) for offsets, kind in kinds for name, offset in offsets.items()}


PJREDDIE = Build(
    dialect="pjreddie",
    title="pjreddie's darknet",
    marker="make_iseg_layer",
    predict="network_predict",
    trains=True,
    needs_patches=True,
    layer_size=1184,
    layer=_fields(
        integers={
            "type": 0,
            "batch": 72,
            "outputs": 88,
            "truths": 104,
            "out_h": 120,
            "out_w": 124,
            "out_c": 128,
            "groups": 140,
            "steps": 192,
            "stopbackward": 376,
        },
        pointers={
            "cost": 472,
            "bias_updates": 568,
            "scale_updates": 584,
            "weight_updates": 600,
            "delta": 608,
            "output": 616,
            "x": 704,
            "x_norm": 712,
            "input_layer": 912,
            "self_layer": 920,
            "workspace_size": 1176,
        },
    ),
    network=_fields(
        integers={"n": 0, "h": 144, "w": 148, "train": 248},
        pointers={"layers": 32, "input": 216, "truth": 224, "delta": 232, "workspace": 240},
    ),
)
ALEXEYAB = Build(
    dialect="alexeyab",
    title="the AlexeyAB fork",
    marker="network_predict_ptr",
    predict="network_predict_ptr",
    trains=False,
    needs_patches=False,
    layer_size=2616,
    layer=_fields(
        integers={
            "batch": 88,
            "outputs": 108,
            "out_h": 144,
            "out_w": 148,
            "out_c": 152,
            "antialiasing": 200,
            "steps": 276,
        },
        pointers={"output": 1120, "input_layer": 1464},
    ),
    network=_fields(integers={"n": 0, "h": 276, "w": 280}, pointers={"layers": 104, "workspace": 456}),
    folded_network_size=656,
)
HANK_AI = replace(
    ALEXEYAB,
    dialect="hank-ai",
    title="hank-ai's darknet",
    marker="darknet_version_string",
    network=_fields(integers={"n": 0, "h": 272, "w": 276}, pointers={"layers": 104, "workspace": 432}),
    folded_network_size=0,
    lists_boxes_by_anchor=True,
    symbols={
        "load_weights": "_Z12load_weightsPN7Darknet7NetworkEPKc",
        "resize_network": "_Z14resize_networkPN7Darknet7NetworkEii",
        "load_image": "load_image_v2",
        "resize_image": "_ZN7Darknet12resize_imageERK12DarknetImageii",
        "letterbox_image": "_ZN7Darknet15letterbox_imageERK12DarknetImageii",
    },
)
BUILDS = (PJREDDIE, HANK_AI, ALEXEYAB)  # hank-ai's has the fork's marker too
