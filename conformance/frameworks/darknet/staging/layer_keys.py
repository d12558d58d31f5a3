"""The cfg keys that a call states through its tensors, and a head's tree file."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from conformance.arrays import Array
from conformance.frameworks.darknet.ops.heads import GAUSSIAN_FIELDS, YOLO_FIELDS
from conformance.spec import Call

TREE_FILE = "case.tree"
Tensors = Mapping[str, Array]


def _normalized(tensors: Tensors) -> dict[str, Any]:
    return {"batch_normalize": any(name.endswith("scales") for name in tensors)}


def _filter_bank(tensors: Tensors) -> dict[str, Any]:
    return {"filters": len(tensors["biases"]), "size": tensors["weights"].shape[-1]} | _normalized(tensors)


def _width_of(biases: str) -> Callable[[Tensors], dict[str, Any]]:
    return lambda tensors: {"output": len(tensors[biases])} | _normalized(tensors)


def _rnn(tensors: Tensors) -> dict[str, Any]:
    return _width_of("output_biases")(tensors) | {"hidden": len(tensors["self_biases"])}


def _crnn(tensors: Tensors) -> dict[str, Any]:
    keys = _rnn(tensors) | {"size": tensors["self_weights"].shape[-1]}
    return keys | {"output_filters": keys["output"], "hidden_filters": keys["hidden"]}


# Both darknets' keys; each is written only those that it knows.
WEIGHTED_KEYS: dict[str, Callable[[Tensors], dict[str, Any]]] = {
    "convolutional": _filter_bank,
    "deconvolutional": _filter_bank,
    "local": _filter_bank,
    "connected": _width_of("biases"),
    "rnn": _rnn,
    "gru": _width_of("uz_biases"),
    "lstm": _width_of("ui_biases"),
    "crnn": _crnn,
}


def _anchors(call: Call, box_fields: int) -> dict[str, Any]:
    return {"num": call.inputs[0].shape[1] // (box_fields + call.keywords["classes"])}


def _detection(call: Call) -> dict[str, Any]:
    box_values = call.inputs[0][0].size // call.keywords["side"] ** 2 - call.keywords["classes"]
    if box_values % YOLO_FIELDS:
        return {"num": 1, "coords": box_values - 1}
    return {"num": box_values // YOLO_FIELDS, "coords": YOLO_FIELDS - 1}


HEAD_KEYS: dict[str, Callable[[Call], dict[str, Any]]] = {
    "yolo": lambda call: _anchors(call, YOLO_FIELDS),
    "Gaussian_yolo": lambda call: _anchors(call, GAUSSIAN_FIELDS),
    "region": lambda call: _anchors(call, call.keywords["coords"] + 1),
    "detection": _detection,
}


def tree_text(group_sizes: Sequence[int]) -> str:
    """A line for each class, with its parent: none for the first group, then class 0, class 1 and so on."""
    parents = (parent for parent, size in enumerate(group_sizes, start=-1) for _ in range(size))
    return "".join(f"class{index} {parent}\n" for index, parent in enumerate(parents))
