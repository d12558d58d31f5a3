"""Shrinking a case's options and shapes. The op's own drawing says which tensors go with which settings."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec

from conformance.jobs.shrink.order import LARGE, simpler_values
from conformance.jobs.shrink.search import Search
from conformance.jobs.shrink.tensors import fitted, with_tensors
from conformance.spec import OPS, Call, Case


def shrink_settings(search: Search, case: Case) -> None:
    """Options go first, while the shapes are still large enough for each to matter."""
    op, before = OPS[case.op], None
    while before is not search.best:
        before = search.best
        for name in [name for name in dict.fromkeys([*op.options, *op.draw_keywords]) if name != "dialect"]:
            while name in case.settings and (simpler := _with_simpler(search, case, name)):
                case = simpler
        for name in [name for name in case.settings if name != "dialect"]:
            case = _without(search, case, name) or case


def _with_simpler(search: Search, case: Case, name: str) -> Case | None:
    op = OPS[case.op]
    kind = (op.draw_keywords | op.options)[name].annotation
    for value in simpler_values(case.settings[name]):
        if _is_a(value, kind):
            candidate = replace(case, settings={**case.settings, name: value})
            if search.accepts_any(_calls(candidate, search.best.call)):
                return candidate
    return None


def _without(search: Search, case: Case, name: str) -> Case | None:
    call = search.best.call
    if name == "built_for":
        bare = replace(call, built_for=None)
    elif name in call.op.options and call.op.options[name].default is not call.op.options[name].empty:
        bare = replace(call, given={key: value for key, value in call.given.items() if key != name})
    else:
        return None
    if not search.accepts(bare, same_outputs=True):
        return None
    return replace(case, settings={key: value for key, value in case.settings.items() if key != name})


def _is_a(value: Any, kind: Any) -> bool:
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError:
        return False
    return True


def _calls(case: Case, current: Call) -> Iterator[Call]:
    """With the first values of the current tensors, with their last, and with fresh ones."""
    try:
        fresh = case.call()
    except (ValueError, ZeroDivisionError):
        return
    old = current.tensors
    shapes = {name: new.shape for name, new in fresh.tensors.items() if name in old and new.dtype.kind == "f"}
    for from_end in (False, True):
        kept = {name: fitted(old[name], shape, from_end=from_end) for name, shape in shapes.items()}
        yield with_tensors(fresh, kept)
    if all(tensor.size <= LARGE for tensor in fresh.tensors.values()):
        yield fresh
