"""The kernels' signatures, read from their source. CUDA checks no argument of a launch, so this does."""

import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from conformance.arrays import Array
from conformance.backends.cupy.runtime.device import DeviceArray

KERNELS = Path(__file__).parents[1] / "kernels"

_DTYPES = {
    "bool": "bool",
    "Byte": "uint8",
    "int": "int32",
    "unsigned": "uint32",
    "Index": "int64",
    "float": "float32",
    "double": "float64",
    "Half": "float16",
    "Bfloat16": "bfloat16",
}
_COMMENT = re.compile(r"//.*")
_KERNEL = re.compile(r"^(?:template <([^>]*)>\s+)?(ROW_)?KERNEL (\w+)\(([^)]*)\)", re.MULTILINE)
_INSTANCE = re.compile(r"^INSTANCE\((\w+)<([^>]*)>\)", re.MULTILINE)
_ENUM = re.compile(r"^enum class (\w+) \{([^}]*)\}", re.MULTILINE)
_RECORD = re.compile(r"^struct (\w+) \{\s*int ([\w\s,]+);", re.MULTILINE)
_PARAMETER = re.compile(r"(?:const )?(\w+)(\*?)(?: __restrict__)? (\w+)")

Packer = Callable[[Any], Array]


@dataclass(frozen=True, eq=False)
class Kernel:
    file: Path
    name: str  # as C++ spells it, with any template arguments
    block_per_item: bool
    parameters: dict[str, Packer]

    def pack(self, *arguments: object) -> list[Array]:
        if len(arguments) != len(self.parameters):
            raise TypeError(f"{self.name} takes {', '.join(self.parameters)}; got {len(arguments)} values")
        packed = []
        for (name, pack), argument in zip(self.parameters.items(), arguments, strict=True):
            try:
                packed.append(pack(argument))
            except (TypeError, OverflowError) as error:
                raise TypeError(f"{self.name}, parameter {name}: {error}") from None
        return packed


def find_kernel(name: str) -> Kernel:
    file, _, kernel = name.partition(".")
    return kernels_in(KERNELS / f"{file}.cu")[kernel]


@cache
def source_of(file: Path) -> str:
    """The file with the headers that it includes."""
    text = file.read_text(encoding="utf-8")
    headers = re.findall(r'^#include "(.+)"', text, re.MULTILINE)
    return "".join(source_of(KERNELS / header) for header in headers) + text


@cache
def kernels_in(file: Path) -> dict[str, Kernel]:
    source = _COMMENT.sub("", source_of(file))
    kernels = {}
    for template, row, function, parameters in _KERNEL.findall(source):
        for name, types in _instances(source, function, template):
            packers = dict(_parameter(text, types, source) for text in _items(parameters))
            kernels[name] = Kernel(file, name, bool(row), packers)
    return kernels


def _items(text: str) -> list[str]:
    return [" ".join(item.split()) for item in text.split(",") if item.strip()]


def _instances(source: str, function: str, template: str) -> Iterator[tuple[str, dict[str, str]]]:
    if not template:
        yield function, {}
    names = [item.split()[-1] for item in _items(template)]
    for instantiated, arguments in _INSTANCE.findall(source):
        if instantiated == function:
            yield f"{function}<{arguments}>", dict(zip(names, _items(arguments), strict=True))


def _parameter(text: str, template_types: dict[str, str], source: str) -> tuple[str, Packer]:
    if match := _PARAMETER.fullmatch(text):
        written, pointer, name = match.groups()
        ctype = template_types.get(written, written)
        if ctype in _DTYPES:
            return name, partial(_pointer if pointer else _number, _DTYPES[ctype])
        for pattern, pack in ((_ENUM, _choice), (_RECORD, _record)):
            if not pointer and (members := dict(pattern.findall(source)).get(ctype)):
                return name, partial(pack, tuple(_items(members)))
    raise TypeError(f"a kernel cannot take `{text}`")


def _pointer(dtype: str, array: object) -> Array:
    if array is None:
        return np.zeros(1, np.uintp)
    if not isinstance(array, DeviceArray):
        raise TypeError(f"expected a device array, got {type(array).__name__}")
    if array.dtype != dtype:
        raise TypeError(f"expected {dtype}, got {array.dtype}")
    return np.array([array.address], np.uintp)


def _number(dtype: str, value: Any) -> Array:
    if dtype == "bool" and not isinstance(value, bool):
        raise TypeError(f"expected a bool, got {type(value).__name__}")
    return np.array([float(value) if dtype.startswith("float") else operator.index(value)], dtype)


def _choice(members: tuple[str, ...], value: object) -> Array:
    """An `enum class` is given by its member's name."""
    if value not in members:
        raise NotImplementedError(f"the kernels have no {value!r}")
    return np.array([members.index(value)], np.int32)


def _record(fields: tuple[str, ...], value: Any) -> Array:
    """A struct of ints is given as a named tuple with the same fields."""
    if getattr(value, "_fields", None) != fields:
        raise TypeError(f"expected a named tuple of {', '.join(fields)}")
    return np.array([tuple(map(operator.index, value))], [(field, np.int32) for field in fields])
