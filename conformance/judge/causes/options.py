"""What a port's options have to do with its failures: one that it mistakes, or one that they all share."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from conformance.judge.causes.catalogue import Mistake, Result, Right
from conformance.judge.causes.observations import CallObservation, Observation
from conformance.judge.causes.search import find_causes
from conformance.spec import Call

_TRIES = 3
_ENOUGH_CALLS = 4


def mistaken_options(observations: Sequence[CallObservation]) -> dict[Observation, str]:
    """The wrong outputs that would be right if one option had its default, or another of its words."""
    calls = [one.call for one in observations]
    substitutions = [_substitution(calls[0].name, name, value) for name, value in _other_values(calls)]
    found = find_causes(observations, _TRIES, substitutions)
    return {
        one: "computes as if " + " or ".join(suspect.name for suspect in cause)
        for one, cause in found.items()
    }


def shared_condition(wrong: Sequence[Call], passing: Sequence[Call]) -> str:
    """What is true of every wrong call, and makes a call more likely to be wrong than not."""
    if min(len(wrong), len(passing)) < _ENOUGH_CALLS:
        return ""
    of_wrong, of_passing = ([list(_conditions(call)) for call in calls] for calls in (wrong, passing))
    exceptions = {
        condition: sum(condition in found for found in of_passing)
        for condition in of_wrong[0]
        if all(condition in found for found in of_wrong)
    }
    best = min(exceptions, key=exceptions.__getitem__, default="")
    is_telling = best and exceptions[best] < min(len(wrong), len(passing) / 2)
    return f"only with {best}" if is_telling else ""


def _other_values(calls: Sequence[Call]) -> Iterator[tuple[str, Any]]:
    op = calls[0].op
    for name in [name for name in op.options if name != "dialect"]:
        default = op.options[name].default
        values = (default, *(call.keywords[name] for call in calls))
        words = [value for value in values if isinstance(value, str | bool)]
        yield from ((name, value) for value in dict.fromkeys(words))
        if type(default) in (int, float):
            yield name, default


def _substitution(op: str, name: str, value: Any) -> Mistake:
    def change(right: Right, call: Call) -> Result:
        return right(**{name: value}) if call.keywords[name] != value else None

    return Mistake(f"{name} were {value}", (op,), "", "", change)


def _conditions(call: Call) -> Iterator[str]:
    """The more general first."""
    needed = call.needs()
    for name, value in call.keywords.items():
        if isinstance(value, np.ndarray):
            yield f"{name} given"
        elif name in needed and not isinstance(value, str | bool):
            yield f"{name} other than its default"
    for name, value in call.keywords.items():
        if isinstance(value, str | bool) or (name in needed and isinstance(value, int | float)):
            yield f"{name}={value}"
    for x in call.inputs[:1]:
        yield from (f"{x.ndim}-D input", f"{x.dtype} input")
        if x.ndim > 1 and len(x) > 1:
            yield "a batch above 1"
        if x.ndim > 3 and x.shape[-1] != x.shape[-2]:
            yield "an input that is not square"
    if not all(np.isfinite(x).all() for x in call.tensors.values()):
        yield "NaN or an infinity among the inputs"
