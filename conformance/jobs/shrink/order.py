"""What "simpler" means, for a whole call and for one setting."""

import re
from typing import Any, NamedTuple

import numpy as np

from conformance.arrays import Array
from conformance.frameworks.darknet.ops.network import NETWORK
from conformance.jobs.shrink.tensors import network_of, numbers
from conformance.spec import Call

DIGITS = (1, 2, 3, 5)
LARGE = 10_000  # elements of a tensor whose values, once simplified, are not drawn afresh
_PLAIN_WORDS = ("linear", "bilinear", "zeros")
_ENTRY = re.compile(r"\s*(\w+)\s*=\s*(\S+)\s*")


class Complexity(NamedTuple):
    """Compared in this order."""

    layers: int
    options: int
    option_sizes: float
    elements: int
    distinct_values: int  # other than zero
    nonzero_values: int
    digits: int


def complexity(call: Call) -> Complexity:
    layers, options = 0, [value for name, value in call.given.items() if name in call.op.options]
    if call.name == NETWORK:
        network = network_of(call)
        lines = [line for line in network.text.split("\n") if line.strip()]
        layers, options = len(network.layers), [(cfg_entry(line) or ("", 0))[1] for line in lines]
    options += [call.built_for] if call.built_for else []
    with np.errstate(invalid="ignore"):
        tensors = [tensor.astype(np.float64) for tensor in numbers(call).values()]
    nonzero = [tensor[tensor != 0] for tensor in tensors]
    return Complexity(
        layers,
        len(options),
        sum(map(_size, options)),
        sum(tensor.size for tensor in call.tensors.values()),
        sum(np.unique(values).size for values in nonzero),
        sum(values.size for values in nonzero),
        sum(map(_digits, numbers(call).values())),
    )


def simpler_values(value: Any) -> list[Any]:
    """What to try in a setting's place, the simplest first. Not all need be valid for it."""
    if isinstance(value, bool):
        return [False] if value else []
    if isinstance(value, int):
        size = abs(value)
        divisors = [part for part in range(1, min(size, 64)) if size % part == 0]
        smaller = sorted({0, 1, 2, 3, 4, size // 2, size * 3 // 4, size * 15 // 16, size - 1, *divisors})
        return [one * (1 if value > 0 else -1) for one in smaller if 0 <= one < size]
    if isinstance(value, float):
        return [one for one in (1.0, 2.0) if _size(one) < _size(value)]
    if isinstance(value, tuple):
        return [
            (*value[:place], one, *value[place + 1 :])
            for place, part in enumerate(value)
            for one in simpler_values(part)
        ]
    return list(_PLAIN_WORDS) if isinstance(value, str) and value not in _PLAIN_WORDS else []


def cfg_entry(line: str) -> tuple[str, int | float | str] | None:
    if not (match := _ENTRY.fullmatch(line)):
        return None
    key, text = match.groups()
    if re.fullmatch(r"-?\d{1,9}", text):
        return key, int(text)
    return key, float(text) if re.fullmatch(r"-?\d*\.\d+", text) else text


def rounded(tensor: Array, digits: int) -> Array:
    """To that many significant decimal digits."""
    with np.errstate(all="ignore"):
        values = tensor.astype(np.float64)
        unit = 10.0 ** (np.floor(np.log10(np.abs(values))) + 1 - digits)
        result = (np.rint(values / unit) * unit).astype(tensor.dtype)
        return np.where(np.isfinite(result), result, tensor)


def _size(value: Any) -> float:
    if isinstance(value, float):
        return 0 if value == 1 else len(repr(value)) + (value != 2)
    if isinstance(value, tuple):
        return sum(map(_size, value))
    return abs(value) if isinstance(value, int) else value not in _PLAIN_WORDS


def _digits(tensor: Array) -> int:
    with np.errstate(invalid="ignore"):
        unrounded = sum(np.count_nonzero(tensor != rounded(tensor, digits)) for digits in DIGITS)
        return int(unrounded + np.count_nonzero((tensor != 0) & (np.abs(tensor) != 1)))
