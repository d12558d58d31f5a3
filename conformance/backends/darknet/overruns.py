"""What would crash the real darknet or take it outside its buffers, and is therefore not given to it."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from conformance.dialects import DialectName
from conformance.errors import InputError
from conformance.frameworks.darknet import read_network
from conformance.frameworks.darknet.cfg.forks import FORKS
from conformance.frameworks.darknet.cfg.hazards import loading_crash
from conformance.spec import Call

_GEOMETRY = {"stride", "stride_x", "stride_y", "padding", "dilation", "groups", "antialiasing"}


def _is_undefined(call: Call) -> bool:
    # The reference specifies no element of such a case, whatever the data.
    blank = Call(call.name, tuple(np.zeros_like(x) for x in call.inputs), call.given, call.dialect)
    return bool(np.isinf(blank.expect()["output"].bound).all())


def _blur_overruns(call: Call) -> bool:
    """The fork sizes the workspace for the convolution's patches, and the blur then puts its own there."""
    x, weights, _ = call.inputs
    margin = 2 * call.keywords["padding"] - weights.shape[-1] + 1
    room = math.prod(length + margin for length in x.shape[2:]) * weights[0].size
    taps = {1: 9, 2: 4}[call.keywords["antialiasing"]]
    return bool(taps * call.expect()["output"].value[0, 0].size > room)


def _xnor_overruns(call: Call) -> bool:
    """The fork binarises as many weights for each filter as the whole layer has."""
    filters = max(len(tensor) for name, tensor in call.tensors.items() if name.endswith("weights"))
    return bool(call.keywords["xnor"] and call.dialect == "alexeyab" and filters > 1)


def _convolution_overruns(call: Call) -> bool:
    if _xnor_overruns(call):
        return True
    if call.keywords["antialiasing"] and _blur_overruns(call):
        return True
    # Without the statistics, whose variance over blank data could itself be undefined.
    geometry = {name: value for name, value in call.given.items() if name in _GEOMETRY}
    return _is_undefined(Call(call.name, call.inputs, geometry, call.dialect))


def _crnn_overruns(call: Call) -> bool:
    return _xnor_overruns(call) or (call.keywords["dilation"] > 1 and _is_undefined(call))


def _has_no_winner(call: Call) -> bool:
    """Such a window keeps the index −1, and its delta is added there."""
    window = {name: value for name, value in call.given.items() if name != "previous_delta"}
    x = call.inputs[0]
    found = Call("maxpool", ((x > -np.inf).astype(x.dtype),), window).expect()["output"].value
    return bool(np.isnan(x).any() or (found < 1).any())


_OVERRUNS: dict[str, tuple[Callable[[Call], bool], str]] = {
    "normalization": (
        lambda call: call.inputs[0].shape[1] < call.keywords["size"] // 2,
        "with fewer than size / 2 channels",
    ),
    "region": (_is_undefined, "with so few coords"),
    "convolutional": (
        _convolution_overruns,
        "with a padded 1x1 window, dilation that padding does not match, the fork's xnor on 2+ filters, "
        "or a blur that outgrows the workspace",
    ),
    "crnn": (_crnn_overruns, "with dilation that padding does not match, or the fork's xnor on 2+ filters"),
    "maxpool_backward": (_has_no_winner, "when a window holds a NaN, or no number"),
    "local": (_is_undefined, "when pad does not match size"),
}


def decline_loading_crash(cfg: Path, dialect: DialectName) -> None:
    fork = FORKS[dialect]
    if not fork.needs_an_image_layer:
        return
    try:
        layers = read_network(cfg, dialect).layers
    except InputError as error:  # the cfg was accepted as another darknet's
        fault = str(error).removeprefix(f"{cfg}: ")
        raise NotImplementedError(f"{dialect} cannot read this cfg: {fault}") from error
    if crash := loading_crash(layers, fork):
        raise NotImplementedError(crash)
    for kind in (layer.type for layer in layers if layer.type in fork.crashing_sections):
        raise NotImplementedError(f"{dialect} crashes {fork.crashing_sections[kind]} [{kind}]")


def decline_overrun(call: Call) -> None:
    if call.name in _OVERRUNS:
        overruns, condition = _OVERRUNS[call.name]
        if overruns(call):
            raise NotImplementedError(f"darknet reads out of bounds {condition}")
