"""The usual reason that a weights file does not fit its cfg: it was trained for another number of classes."""

from collections.abc import Callable

from conformance.frameworks.darknet.cfg.network import NETWORK_INPUT, Layer, Network

# By head: how many outputs of the layer before it belong to one class, given those outputs and the classes.
_OUTPUTS_PER_CLASS: dict[str, Callable[[Layer, int, int], int]] = {
    "yolo": lambda head, outputs, classes: outputs // (classes + 5),
    "Gaussian_yolo": lambda head, outputs, classes: outputs // (classes + 9),
    "region": lambda head, outputs, classes: outputs // (classes + _integer(head, "coords") + 1),
    "detection": lambda head, outputs, classes: _integer(head, "side") ** 2,
    "softmax": lambda head, outputs, classes: 1,
}
_OUTPUT_KEYS = {"convolutional": "filters", "connected": "output"}


def fitting_classes(network: Network, surplus: int) -> str:
    """How to change the cfg so that it takes `surplus` more values, if some number of classes does."""
    heads = []
    for head in network.layers:
        if head.type in _OUTPUTS_PER_CLASS and (scores := _scores_of(head, network)):
            outputs = dict(scores.parameters)["biases"][0]
            classes = _integer(head, "classes") if "classes" in head.options else outputs
            heads.append((scores, outputs, classes, _OUTPUTS_PER_CLASS[head.type](head, outputs, classes)))
    per_class = sum(sum(one.size for one in scores.tensors) // n * each for scores, n, _, each in heads)
    counts = {classes for _, _, classes, _ in heads}
    if not per_class or surplus % per_class or len(counts) != 1:
        return ""
    (written,), more = counts, surplus // per_class
    if written + more < 1:
        return ""
    changes = ", ".join(
        f"{_OUTPUT_KEYS[scores.type]}={outputs + more * each} in the section at line {scores.line}"
        for scores, outputs, _, each in heads
    )
    fitting = f"{written + more} class{'es' * (written + more > 1)}"
    return f"it would fit {fitting}, where the cfg has {written}: that takes {changes}"


def _scores_of(head: Layer, network: Network) -> Layer | None:
    """The layer whose weights depend on the number of classes."""
    layer = head
    while not layer.parameters and len(layer.sources) == 1 and layer.sources[0] != NETWORK_INPUT:
        layer = network.layers[layer.sources[0]]
    return layer if layer.type in _OUTPUT_KEYS else None


def _integer(layer: Layer, key: str) -> int:
    value = layer.options[key]
    assert isinstance(value, int)
    return value
