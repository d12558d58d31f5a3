"""The cfg keys and the tree file that a staged head needs besides its call's options."""

from collections.abc import Callable, Sequence
from typing import Any

from conformance.frameworks.darknet.ops.heads import GAUSSIAN_FIELDS, YOLO_FIELDS
from conformance.spec import Call

TREE_FILE = "case.tree"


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
