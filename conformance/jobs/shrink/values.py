"""Shrinking what the settings do not reach: the number of independent points, and the values."""

from collections.abc import Iterator

import numpy as np

from conformance.arrays import Array
from conformance.jobs.shrink.order import DIGITS, LARGE, rounded
from conformance.jobs.shrink.search import Search
from conformance.jobs.shrink.tensors import numbers, with_numbers, with_tensors
from conformance.spec import Call

_MOST_ROUNDED_SINGLY = 24


def flatten_large(search: Search) -> None:
    """A fault that needs a large tensor can only be written briefly if that is constant, so try it first."""
    for name, tensor in numbers(search.best.call).items():
        if tensor.size > LARGE:
            _accepts(search, name, np.ones_like(tensor))


def shrink_points(search: Search) -> None:
    while search.accepts_any(_halves(search.best.call, search.best.element)):
        pass


def shrink_values(search: Search) -> None:
    for position, name in enumerate(numbers(search.best.call)):
        # Ones in the input and the variances keep a fault in sight that zeros would make look like another.
        constants = (1, 0) if position == 0 or "variance" in name else (0, 1)
        tensor = numbers(search.best.call)[name]
        if (tensor == constants[0]).all():
            continue
        if not any(_accepts(search, name, np.full_like(tensor, constant)) for constant in constants):
            _zero_parts(search, name, np.flatnonzero(tensor != 0))
            _round_values(search, name)


def _halves(call: Call, worst: int) -> Iterator[Call]:
    """The half with the worst value comes first."""
    tensors = call.tensors
    if "grid" in tensors:
        batch, *output, dimensions = tensors["grid"].shape
        count, ones = int(np.prod(output)), (1,) * (dimensions - 1)
        rows = {"grid": (tensors["grid"].reshape(batch, *ones, count, dimensions), -2)}
        if "grad_output" in tensors:
            rows["grad_output"] = tensors["grad_output"].reshape(*call.inputs[0].shape[:2], *ones, count), -1
    elif call.name.endswith("float16"):
        count, rows = tensors["x"].size, {"x": (tensors["x"].ravel(), 0)}
    else:
        return
    halves = np.array_split(np.arange(count), 2) if count > 1 else []
    for half in sorted(halves, key=lambda half: worst % count not in half):
        yield with_tensors(call, {name: row.take(half, axis) for name, (row, axis) in rows.items()})


def _accepts(search: Search, name: str, tensor: Array) -> bool:
    return search.accepts(with_numbers(search.best.call, name, tensor))


def _replaced(search: Search, name: str, places: Array | int, value: Array | float) -> Array:
    tensor = numbers(search.best.call)[name].copy()
    tensor.flat[places] = value
    return tensor


def _zero_parts(search: Search, name: str, places: Array) -> None:
    """Zero each half of `places`, or else what can be zeroed of it."""
    for half in np.array_split(places, 2) if places.size > 1 else ():
        if not _accepts(search, name, _replaced(search, name, half, 0)):
            _zero_parts(search, name, half)


def _round_values(search: Search, name: str) -> None:
    tensor = numbers(search.best.call)[name]
    if np.count_nonzero(tensor) > _MOST_ROUNDED_SINGLY:
        any(_accepts(search, name, rounded(tensor, digits)) for digits in DIGITS)
        return
    for place in np.flatnonzero(tensor != 0).tolist():
        values = [1, -1, *(rounded(tensor, digits).flat[place] for digits in DIGITS)]
        any(_accepts(search, name, _replaced(search, name, place, value)) for value in values)
