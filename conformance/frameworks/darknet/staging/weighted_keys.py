"""The cfg keys that a call of a layer with weights states through its tensors."""

from collections.abc import Callable, Mapping
from typing import Any

from conformance.arrays import Array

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
