"""What a port may branch on: the options of a case, and the shape and kind of its data."""

import inspect
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from conformance.spec import Call
from conformance.spec.case import Case

# Ports of these ops have a path for each mode, so a fault may need two traits at once.
_BRANCHING = ("grid_sample", "grid_sample_backward", "maxpool", "upsample")


def conditions(case: Case, call: Call) -> set[str]:
    traits = sorted({*_of_options(call), *_of_data(case, call)})
    pairs = combinations(traits, 2) if case.op in _BRANCHING else ()
    return {*traits, *map(" and ".join, pairs)}


def optional(call: Call) -> list[str]:
    """The keywords that depart from a default. A batch norm's tensors count as one."""
    return sorted(
        name
        for name in call.needs()
        if call.op.parameters[name].default is not inspect.Parameter.empty
        and "rolling" not in name
        and not name.endswith("_scales")
    )


def _of_options(call: Call) -> Iterator[str]:
    for name in optional(call):
        value = call.keywords[name]
        if isinstance(value, str) and name != "activation":
            yield f"{name} is {value}"
        else:
            yield f"{name} is {'negative' if isinstance(value, int | float) and value < 0 else 'set'}"
    for name in ("mode", "padding_mode", "align_corners"):
        if name in call.keywords and name not in call.needs():
            yield f"{name} is {call.keywords[name]}"
    if any(name.endswith("_scales") for name in call.needs()):
        yield "scales is set"


def _of_data(case: Case, call: Call) -> Iterator[str]:
    if size := call.keywords.get("size", case.settings.get("size")):
        yield f"size is {1 if size == 1 else 'odd' if size % 2 else 'even'}"
    if call.op.takes_sources and len(call.inputs) > 2:
        yield "there are many sources"
    if call.built_for:
        yield "it is resized"
    if not call.inputs or call.inputs[0].ndim < 4 or call.inputs[0].size == 0:
        return
    x = call.inputs[0]
    height, width = x.shape[-2:]
    holds = {
        "it is 5-D": x.ndim == 5,
        "it is float64": x.dtype == np.float64,
        "there is one item": len(x) == 1,
        "there is one channel": x.shape[1] == 1,
        "there is one row": height == 1,
        "there is one column": width == 1,
        "it is tall": height > width,
        "it is wide": height < width,
        "it is square": height == width > 1,
    }
    yield from (trait for trait, is_so in holds.items() if is_so)
