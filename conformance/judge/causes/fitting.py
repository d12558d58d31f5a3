"""Suspects with a number in them, which is solved for on one wrong element and must then give the others."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from conformance.arrays import Floats
from conformance.bounds import Bounded, Profile
from conformance.judge.causes.catalogue import FAMILIES, Family, Guess, Result, Right
from conformance.judge.causes.guesses import bounded_tensors
from conformance.judge.causes.observations import CallObservation
from conformance.spec import Call

_STEPS = 24
_MOST_DIGITS = 7
_MOST_OFFERED = 3
_MOST_CONSTANTS = 8
# Where to look, as multiples of the right value, or as values if that is zero.
_MULTIPLES = (2, 0.5, 16, 1 / 16, 1e3, 1e-3, 1e6, 1e-6, 0, 1e-12, 1e12, -1, -16)
_DECADES = tuple(10.0**-exponent for exponent in range(2, 17))
_FROM_ZERO = (1e-6, 1e-3, 1, 1e3, 1e-12, 1e-20, 1e-38, -1e-3, -1, -1e3)


def fitted_to(lead: CallObservation) -> Iterator[Guess]:
    yield from results_changed(lead)
    for family in _families(lead.searched_call, lead.profile):
        with suppress(Exception):  # an op may refuse such a value
            yield from map(family.at, family.steps) if family.steps else _solved(family, lead)


def results_changed(lead: CallObservation) -> Iterator[Guess]:
    """An absolute value or a clamp at the end. The port's extreme values show the limits."""
    for name, errors in lead.errors.items():
        subject = "the result" if lead.searched_call.op.outputs == (name,) else f"`{name}`"
        got = lead.outputs()[name].astype(np.float64)
        if (got >= 0).all():
            yield _of_result(lead, name, f"{subject} were its absolute value", np.abs)
        low, high = (
            float(f"{one(got, initial=s * np.inf):.7g}") for one, s in ((np.nanmin, 1), (np.nanmax, -1))
        )
        is_low, is_high = (np.isclose(errors.got, one, 1e-6, 0).any() for one in (low, high))
        for limits in dict.fromkeys([(low, None), (None, high), (low, high)]) if low < high else ():
            if (limits[0] is None or is_low) and (limits[1] is None or is_high):
                text = f"{subject} were clamped to {_range(*limits)}"
                yield _of_result(lead, name, text, partial(np.clip, a_min=limits[0], a_max=limits[1]))


def _range(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return f"at most {high:.7g}" if low is None else f"at least {low:.7g}"
    return f"[{low:.7g}, {high:.7g}]"


def _of_result(lead: CallObservation, name: str, text: str, change: Callable[[Floats], Floats]) -> Guess:
    def apply(right: Right, call: Call) -> Result:
        results = call.named(right())
        y = call.expected_of(results[name])
        value = change(y.value)
        digits = np.where(np.abs(value) == np.abs(y.value), 0, np.abs(value) * 10.0 ** (1 - _MOST_DIGITS))
        others = tuple((change(other), bound) for other, bound in y.alternatives)
        return results | {
            name: replace(y, value=value, bound=y.bound + np.nan_to_num(digits), alternatives=others)
        }

    return Guess.of(lead.op, text, apply)


def _families(call: Call, profile: Profile) -> Iterator[Family]:
    ops = (call.name,)
    yield from (family for family in FAMILIES if call.name in family.ops)
    for name, option in call.op.options.items():
        if isinstance(value := call.keywords[name], float) or option.annotation is float:
            yield Family(ops, f"{name} were {{}}", float(value), partial(_option, name))
    for constant in _constants(call, profile)[:_MOST_CONSTANTS]:
        if isinstance(constant, str) and call.op.expect_given:
            text = f"an epsilon of the order of {{}} were added to {constant}"
            yield Family(ops, text, 0.0, partial(_constant, constant), _DECADES)
        elif isinstance(constant, str):
            yield Family(ops, f"{{}} were added to {constant}", 0.0, partial(_constant, constant))
        else:
            text = f"the formula's constant {constant:g} were {{}}"
            yield Family(ops, text, constant, partial(_constant, constant))
    for name in bounded_tensors(call):
        x = call.arguments(profile)[name].magnitude
        yield Family(ops, f"`{name}` were multiplied by {{}}", 1.0, partial(_tensor, name, np.multiply))
        yield Family(ops, f"{{}} were added to `{name}`", 0.0, partial(_tensor, name, np.add))
        for text, change in _CLAMPS.items():
            yield Family(
                ops, f"`{name}` were {text}", float(x.max(initial=0)), partial(_tensor, name, change)
            )


_CLAMPS: dict[str, Callable[[Floats, float], Floats]] = {
    "clamped to a magnitude of {}": lambda x, limit: np.clip(x, -abs(limit), abs(limit)),
    "clamped to at most {}": np.minimum,
    "clamped to at least -{}": lambda x, limit: np.maximum(x, -abs(limit)),
}


def _option(name: str, value: float, right: Right, arguments: dict[str, Any]) -> Result:
    return None if arguments[name] == value else right(**{name: value})


def _tensor(
    name: str,
    change: Callable[[Floats, float], Floats],
    value: float,
    right: Right,
    arguments: dict[str, Any],
) -> Result:
    return None if (x := arguments[name]) is None else right(**{name: x.lift(change(x.value, value))})


def _adjusted(arguments: dict[str, Any], adjust: Callable[[float | str], float | None]) -> dict[str, Any]:
    def changed(x: Any) -> Any:
        if isinstance(x, tuple):
            return tuple(map(changed, x))
        return replace(x, profile=replace(x.profile, adjust=adjust)) if isinstance(x, Bounded) else x

    return {name: changed(x) for name, x in arguments.items()}


def _constant(constant: float | str, value: float, right: Right, arguments: dict[str, Any]) -> Result:
    return right(**_adjusted(arguments, {constant: value}.get))


def _constants(call: Call, profile: Profile) -> list[float | str]:
    """The numbers that the reference computes with, and the places in it where an epsilon could go."""
    seen: dict[float | str, None] = {}
    with np.errstate(all="ignore"):
        call.op.apply(_adjusted(call.arguments(profile), seen.setdefault))
    options = [value for value in call.keywords.values() if isinstance(value, int | float)]
    return [one for one in seen if isinstance(one, str) or (one not in options and one % 1 > 0)]


def _solved(family: Family, lead: CallObservation) -> Iterator[Guess]:
    """With the fewest digits first. Only other outputs can tell whether those are enough."""
    for name, errors in list(lead.errors.items())[:1]:
        if (pivot := errors.clearest) is None:
            return
        place, got = errors.places[pivot], errors.got[pivot]

        def residual(value: float, name: str = name, place: int = place, got: float = got) -> float:
            predicted = lead.predicted(family.at(value)) or lead.expected()
            return float(predicted[name].value.flat[place] - got)

        root = _root(residual, family.right_value, float(errors.bound[pivot]))
        rounded = [] if root is None else [float(f"{root:.{n}g}") for n in range(1, _MOST_DIGITS + 1)]
        guesses = (family.at(value) for value in dict.fromkeys(rounded))
        yield from [one for one in guesses if lead.overlap(one).of_errors == 1][:_MOST_OFFERED]


def _root(residual: Callable[[float], float], start: float, tolerance: float) -> float | None:
    known = {start: residual(start)}
    for value in [start * one for one in _MULTIPLES] if start else _FROM_ZERO:
        known[value] = residual(value)
        if known[value] * known[start] <= 0:
            break
    else:
        return None
    same_side = [one for one in known if known[one] * known[start] > 0]
    near, far = min(same_side, key=lambda one: abs(one - value)), value
    for step in range(_STEPS):
        if abs(known[far]) <= tolerance / 16:
            break
        middle = far - known[far] * (far - near) / (known[far] - known[near])
        if step % 2 or not np.isfinite(middle):  # a secant alone creeps along a curve
            middle = np.sign(far) * np.sqrt(near * far) if near * far > 0 else (near + far) / 2
        known[middle] = residual(middle)
        near, far = far if known[middle] * known[far] < 0 else near, middle
    return min(near, far, key=lambda one: abs(known[one]))
