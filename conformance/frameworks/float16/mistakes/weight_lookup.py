"""Mistakes in how a Caffe weight factory finds blobs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Expected
from conformance.frameworks.float16.caffe_messages import message
from conformance.frameworks.float16.rounding import FLOAT16, WeightType, narrow
from conformance.judge.causes.catalogue import Result, Right, mistake

BOTH = ("blob_count", "find_weights")


@mistake(*BOTH)
def blob_name_prefix(right: Right, model: Array, layer: str) -> Result:
    """Compares only the start of a layer's name, so conv1 finds conv10.

    Compare whole names.
    """
    return right(model=_with_layers(model, layer, lambda name: name.startswith(layer.encode())))


@mistake("blob_count")
def blob_name_case(right: Right, model: Array, layer: str) -> Result:
    """Ignores case in layer names.

    Compare them byte for byte.
    """
    return right(model=_with_layers(model, layer, lambda name: name.lower() == layer.encode().lower()))


@mistake(*BOTH)
def blob_last_layer_wins(right: Right, model: Array) -> Result:
    """Keeps the layers in a map by name, so the last of a name wins.

    Search them in the file's order.
    """
    net = _parsed(model)
    last = {field: {one.name: one for one in getattr(net, field)}.values() for field in ("layer", "layers")}
    return right(model=_stored(message("Net", **last)))


@mistake("find_weights")
def blob_first_layer_only(right: Right, model: Array) -> Result:
    """Stops at the first layer of a name, even if that one lacks the blob.

    Go on to the next layer of that name.
    """
    net = _parsed(model)
    first = {
        field: {one.name: one for one in reversed(getattr(net, field))}.values()
        for field in ("layer", "layers")
    }
    return right(model=_stored(message("Net", **first)))


@mistake("find_weights")
def blob_legacy_ignored(right: Right, model: Array) -> Result:
    """Never reads the legacy `layers` field.

    Search it where `layer` is empty.
    """
    net = _parsed(model)
    return None if net.layer else right(model=_stored(message("Net")))


@mistake(*BOTH)
def blob_legacy_merged(right: Right, model: Array) -> Result:
    """Always searches the legacy `layers` field after `layer`.

    Take weights from it only where `layer` is empty, and never count its blobs.
    """
    net = _parsed(model)
    net.layer.extend(message("Layer", name=one.name, blobs=one.blobs) for one in net.layers)
    return right(model=_stored(net))


@mistake("find_weights")
def blob_raw_ignored(right: Right, model: Array) -> Result:
    """Never reads NVCaffe's `raw_data`.

    Read it if it holds float32, or if `data` is empty.
    """
    net = _parsed(model)
    for one in (*net.layer, *net.layers):
        for blob in one.blobs:
            blob.ClearField("raw_data")
    return right(model=_stored(net))


@mistake("find_weights")
def blob_converted_early(right: Right, dtype: WeightType) -> Result:
    """Converts the weights that it finds to the factory's type.

    Return float32, and leave the conversion to `convert_weights`.
    """
    weights, ok = right()
    if dtype == "float32" or not weights.value.size:
        return None
    return Expected.exactly(narrow(weights.rounded(), FLOAT16)), ok


@mistake("find_weights")
def blob_nan_accepted(right: Right) -> Result:
    """Does not look for NaN in the weights that it finds.

    Report a blob with a NaN as not ok.
    """
    weights, _ = right()
    return (weights, Expected.exactly(np.array(True))) if np.isnan(weights.value).any() else None


@mistake("find_weights")
def blob_infinity_rejected(right: Right) -> Result:
    """Reports a blob with an infinity as not ok.

    Test for NaN only.
    """
    weights, _ = right()
    return (weights, Expected.exactly(np.array(False))) if np.isinf(weights.value).any() else None


def _with_layers(model: Array, layer: str, matches: Callable[[bytes], bool]) -> Array:
    """The model with every layer that the port takes for `layer` named so."""
    net = _parsed(model)
    for one in (*net.layer, *net.layers):
        if matches(one.name):
            one.name = layer.encode()
    return _stored(net)


def _parsed(model: Array) -> Any:
    return message("Net").FromString(model.tobytes())


def _stored(net: Any) -> Array:
    return np.frombuffer(net.SerializeToString(), np.uint8)
