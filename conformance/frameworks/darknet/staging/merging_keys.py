"""Staging a layer that reads other layers: what comes before it, and the keys that name its sources."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from conformance.arrays import Array
from conformance.frameworks.darknet.cfg.forks import FORKS
from conformance.frameworks.darknet.staging.layer_inputs import DETOUR, Feed, Feeder, feed, picking
from conformance.spec import Call

_SOURCES_KEY = {"route": "layers", "shortcut": "from", "sam": "from", "scale_channels": "from"}
# Two share the previous layer's buffer; the third reads no image, and the fork needs a layer that does.
_NEVER_FIRST = {"dropout", "empty", "implicit"}
# Sections that do not count as reading an image, whatever their input.
_ON_VECTORS = {"connected", "rnn", "gru", "lstm"}


def feed_for(call: Call, section: str) -> Feed:
    x = call.inputs[0]
    if section in _SOURCES_KEY:
        sources = call.inputs[:-1] if "delta" in call.op.inputs else call.inputs
        return feed(sources, _opening(call, sources))
    opening = _opening(call, [x])
    if section in _NEVER_FIRST or (section in _ON_VECTORS and _needs_an_image(call)):
        return feed([x], opening)
    if section == "maxpool" and call.keywords.get("antialiasing"):
        # Its blur borrows the workspace of the network's convolutions, so put one before it that copies.
        identity = np.pad(picking(x.shape[1], x.shape[1]), [(0, 0), (0, 0), (1, 1), (1, 1)])
        options = {"filters": x.shape[1], "size": 3, "stride": 1, "pad": 1, "activation": "linear"}
        return Feed(x, [*opening, Feeder("convolutional", options, identity)])
    return Feed(x, list(opening))


def _needs_an_image(call: Call) -> bool:
    return FORKS[call.dialect].needs_an_image_layer and call.inputs[0].ndim == 4


def _opening(call: Call, sources: Sequence[Array]) -> tuple[Feeder, ...]:
    """To the fork, one row or one column is no image."""
    plane = map(max, zip(*(source.shape[2:] for source in sources), strict=False))
    return DETOUR if _needs_an_image(call) and 1 in (*plane, *(call.built_for or ())) else ()


def merging_keys(call: Call, section: str, fed: Feed) -> dict[str, Any]:
    weights = call.tensors.get("weights")
    if section == "implicit" and weights is not None:
        return {"filters": weights.shape[0], "atoms": weights.shape[1]}
    if section not in _SOURCES_KEY:
        return {}
    keys: dict[str, Any] = {_SOURCES_KEY[section]: fed.outlets if section == "route" else fed.outlets[1:]}
    if weights is not None:
        keys["weights_type"] = "per_channel" if weights.ndim == 2 else "per_feature"
    return keys
