"""Staging a layer that reads other layers: what comes before it, and the keys that name its sources."""

from typing import Any

import numpy as np

from conformance.darknet.feeding import Feed, Feeder, feed
from conformance.ops import Call

_SOURCES_KEY = {"route": "layers", "shortcut": "from", "sam": "from", "scale_channels": "from"}
# Two share the previous layer's buffer; the third reads no image, and the fork needs a layer that does.
_NEVER_FIRST = {"dropout", "empty", "implicit"}


def feed_for(call: Call, section: str) -> Feed:
    x = call.inputs[0]
    if section in _NEVER_FIRST:
        return feed([x])
    if section in _SOURCES_KEY:
        return feed(call.inputs[:-1] if "delta" in call.op.inputs else call.inputs)
    if section == "maxpool" and call.keywords.get("antialiasing"):
        # Its blur borrows the workspace of the network's convolutions, so put one before it that copies.
        identity = np.pad(
            np.eye(x.shape[1], dtype=np.float32)[:, :, None, None], [(0, 0), (0, 0), (1, 1), (1, 1)]
        )
        options = {"filters": x.shape[1], "size": 3, "stride": 1, "pad": 1, "activation": "linear"}
        return Feed(x, [Feeder("convolutional", options, identity)])
    return Feed(x)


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
