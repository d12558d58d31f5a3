"""Suspects made from an op's signature alone: another value of an option, or a tensor misread."""

import itertools
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal, get_args, get_origin

import numpy as np

from conformance.arrays import Floats
from conformance.bounds import Bounded, where
from conformance.bounds.profile import BRAIN, HALF, Format
from conformance.judge.causes.catalogue import Guess, Result, Right
from conformance.judge.causes.traits import unit_of
from conformance.spec import Call

_VECTOR_WIDTHS = (2, 4, 8, 16, 32, 64, 128, 256)
_MOST_TENSORS = 6
_LEAST_OFFSET_BITS = 6
_WRAPPED = {0: "", 1: "a batch item of ", 2: "a plane of "}  # by the first axis that an offset spans


def guesses_for(call: Call, *, with_tensors: bool, with_indices: bool) -> list[Guess]:
    """The likeliest first."""
    options = [_with_option(call, name, value) for name, value in _other_values(call)]
    switches = [name for name in call.op.options if isinstance(call.keywords[name], bool)]
    options += [changing(call, name, f"{name} were the opposite", operator.not_) for name in switches]
    options += [
        changing(call, name, f"{name} were {text}", change)
        for name in call.op.options
        if isinstance(call.keywords[name], float)
        for text, change in _MISREAD_NUMBERS.items()
    ]
    tensors = [*_misread_tensors(call), *(_missed_elements(call) if with_indices else ())]
    return [*options, *_exchanges(call), *_omissions(call), *tensors * with_tensors]


def choices_of(annotation: Any) -> tuple[Any, ...]:
    """The values of a type that has only a few."""
    if annotation is bool:
        return False, True
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    parts = get_args(annotation)[: 1 if get_origin(annotation) is Annotated else None]
    return () if get_origin(annotation) is tuple else tuple(one for part in parts for one in choices_of(part))


def bounded_tensors(call: Call) -> list[str]:
    names = (name for name in call.tensors if name in call.op.parameters and call.op.takes_bounded(name))
    return [name for name in names if not (call.op.takes_sources and name == call.op.inputs[-1])][
        :_MOST_TENSORS
    ]


def changing(call: Call, name: str, text: str, change: Callable[[Any], Any]) -> Guess:
    """`change` gives the argument that the port seems to take, or None where that is the right one."""

    def changed(right: Right, arguments: dict[str, Any]) -> Result:
        other = None if arguments[name] is None else change(arguments[name])
        return None if other is None else right(**{name: other})

    return Guess.of(call.name, text, changed)


def _other_values(call: Call) -> Iterator[tuple[str, Any]]:
    for name, option in call.op.options.items():
        value = call.keywords[name]
        plain = [option.default] if isinstance(option.default, int | float | str | tuple) else []
        near = [value - 1, value + 1, 1, 2 * value] if type(value) is int else []
        # The first word is the one that does least, as `linear` is.
        others = dict.fromkeys(
            [*choices_of(option.annotation)[:1], *plain, *choices_of(option.annotation), *near]
        )
        yield from ((name, other) for other in others if other != value and name != "dialect")


def _with_option(call: Call, name: str, value: Any) -> Guess:
    def change(right: Right, call: Call) -> Result:
        # Options that default to this one follow it.
        others = replace(call, given={**call.given, name: value}).keywords
        changed = {key: others[key] for key in call.op.options if others[key] != call.keywords[key]}
        return right(**changed) if changed else None

    return Guess.of(call.name, f"{name} were {value}", change)


def _exchanges(call: Call) -> Iterator[Guess]:
    numbers = [name for name in call.op.options if type(call.keywords[name]) in (int, float)]
    alike = [
        (first, second)
        for first, second in itertools.combinations(numbers, 2)
        if call.op.options[first].annotation == call.op.options[second].annotation
        and call.keywords[first] != call.keywords[second]
    ]
    for first, second in alike:
        yield _taking(call, f"{first} and {second} were swapped", {first: second, second: first})
        yield _taking(call, f"{first} were equal to {second}", {first: second})
        yield _taking(call, f"{second} were equal to {first}", {second: first})


def _taking(call: Call, text: str, sources: dict[str, str]) -> Guess:
    def change(right: Right, arguments: dict[str, Any]) -> Result:
        differs = any(arguments[name] != arguments[source] for name, source in sources.items())
        return right(**{name: arguments[source] for name, source in sources.items()}) if differs else None

    return Guess.of(call.name, text, change)


def _omissions(call: Call) -> Iterator[Guess]:
    optional = [name for name in call.tensors if name in call.op.keywords]

    def change(right: Right, arguments: dict[str, Any]) -> Result:
        return (
            right(**dict.fromkeys(optional)) if all(arguments[one] is not None for one in optional) else None
        )

    if optional:
        yield Guess.of(call.name, ", ".join(f"`{name}`" for name in optional) + " were not given", change)


def _misread_tensors(call: Call) -> Iterator[Guess]:
    names = bounded_tensors(call)
    for name, (text, change) in itertools.product(names, _MISREADINGS.items()):
        if name != names[0] or text not in ("{} were zero", "{} were all ones"):
            yield changing(call, name, text.format(f"`{name}`"), change)
    for label, form in (("float16", HALF), ("bfloat16", BRAIN)) if len(names) > 1 else ():
        yield _all_of(call, names[:2], f"were rounded to {label}", _valued(_rounding(form)))


def _missed_elements(call: Call) -> Iterator[Guess]:
    names = bounded_tensors(call)
    for name in names:
        shape = call.tensors[name].shape
        for start, within in list(_WRAPPED.items())[: 1 + 2 * (len(shape) > 3)]:
            for bits in range((math.prod(shape[start:]) - 1).bit_length() - 1, _LEAST_OFFSET_BITS, -1)[:2]:
                text = f"offsets into {within}`{name}` wrapped at {1 << bits:,}"
                yield changing(call, name, text, _wrapping(start, 1 << bits))
    for name in reversed(names[:2]):
        shape = call.tensors[name].shape
        spans = dict.fromkeys(
            (start, stop) for start in range(len(shape)) for stop in (len(shape), start + 1)
        )
        for (start, stop), length in ((span, math.prod(shape[slice(*span)])) for span in spans):
            unit = unit_of(len(shape), start, stop, is_image=name == names[0])
            for text, end in _ends(length, unit) if start else ():
                yield changing(
                    call, name, f"`{name}` were zero {text}", _zeroing(len(shape), start, stop, end)
                )


def _ends(length: int, unit: str) -> Iterator[tuple[str, Callable[[int], int]]]:
    """Where a loop over that many elements may stop short."""
    for width in reversed(_VECTOR_WIDTHS):
        if length > width and length % width:
            yield (
                f"after the last whole block of {width}, counting by {unit.format('')}",
                _whole_blocks(width),
            )
    for bits in range((length - 1).bit_length() - 1, 1, -1)[:2]:
        yield f"from {unit.format(f' {1 << bits:,}')} on", _fixed(1 << bits)
    if length > 1:
        yield f"in the last {unit.format('')}", lambda count: count - 1


def _whole_blocks(width: int) -> Callable[[int], int]:
    return lambda count: count - count % width


def _fixed(end: int) -> Callable[[int], int]:
    return lambda count: end


def _zeroing(dimensions: int, start: int, stop: int, end: Callable[[int], int]) -> Callable[[Bounded], Any]:
    def change(x: Bounded) -> Bounded | None:
        count = math.prod(x.shape[start:stop])
        if len(x.shape) != dimensions or end(count) >= count:
            return None
        kept = (np.arange(count) < end(count)).reshape(*x.shape[start:stop], *[1] * (dimensions - stop))
        return where(kept, x, 0.0)

    return change


def _wrapping(start: int, offsets: int) -> Callable[[Bounded], Any]:
    def change(x: Bounded) -> Bounded | None:
        count = math.prod(x.shape[start:])
        return (
            x.reshape(-1, count)[:, np.arange(count) % offsets].reshape(*x.shape) if count > offsets else None
        )

    return change


def _all_of(call: Call, names: list[str], text: str, change: Callable[[Bounded], Any]) -> Guess:
    def changed(right: Right, arguments: dict[str, Any]) -> Result:
        others = {name: other for name in names if (other := change(arguments[name])) is not None}
        return right(**others) if others else None

    return Guess.of(call.name, f"{' and '.join(f'`{name}`' for name in names)} {text}", changed)


def _valued(change: Callable[[Floats], Floats]) -> Callable[[Bounded], Any]:
    def changed(x: Bounded) -> Bounded | None:
        value = change(x.value)
        return None if np.array_equal(value, x.value, equal_nan=True) else x.lift(value)

    return changed


def _rounding(form: Format) -> Callable[[Floats], Floats]:
    def rounded(value: Floats) -> Floats:
        nearest = np.rint(value / form.spacing(value)) * form.spacing(value)
        return np.where(np.abs(nearest) > form.max, np.copysign(np.inf, value), nearest)

    return rounded


_MISREAD_NUMBERS: dict[str, Callable[[float], float | None]] = {
    "its absolute value": lambda value: -value if value < 0 else None,
    "its reciprocal": lambda value: 1 / value if abs(value) not in (0, 1) else None,
}
_MISREADINGS: dict[str, Callable[[Bounded], Any]] = {
    "{} were zero": _valued(np.zeros_like),
    "{} were all ones": _valued(np.ones_like),
    "{} were negated": _valued(np.negative),
    "{} were its absolute value": _valued(np.abs),
    "negative values of {} were zero": _valued(lambda a: np.maximum(a, 0)),
    "NaN in {} were zero": _valued(lambda a: np.where(np.isnan(a), 0, a)),
    "{} were rounded to float16": _valued(_rounding(HALF)),
    "{} were rounded to bfloat16": _valued(_rounding(BRAIN)),
    "{} repeated its first entry along axis 0": _valued(lambda a: np.broadcast_to(a[:1], a.shape)),
    "{} repeated its first entry along axis 1": _valued(lambda a: np.broadcast_to(a[:, :1], a.shape)),
    "{} were reversed along axis 1": _valued(lambda a: a[:, ::-1]),
    "{} were reversed along its last axis": _valued(lambda a: a[..., ::-1]),
    "{} had its last two axes swapped": _valued(lambda a: a.mT.reshape(a.shape)),
}
