"""Calls on which the real darknet would reach outside its buffers, and which it is therefore not given."""

from collections.abc import Callable

import numpy as np

from conformance.ops import Call


def _region_overruns(call: Call) -> bool:
    # The reference specifies no element of such a case, whatever the data.
    blank = Call(call.name, (np.zeros_like(call.inputs[0]),), call.given, call.dialect)
    return bool(np.isinf(blank.expect()["output"].bound).all())


_OVERRUNS: dict[str, tuple[Callable[[Call], bool], str]] = {
    "normalization": (
        lambda call: call.inputs[0].shape[1] < call.keywords["size"] // 2,
        "with fewer than size / 2 channels",
    ),
    "region": (_region_overruns, "with so few coords"),
}


def decline_overrun(call: Call) -> None:
    if call.name in _OVERRUNS:
        overruns, condition = _OVERRUNS[call.name]
        if overruns(call):
            raise NotImplementedError(f"darknet reads out of bounds {condition}")
