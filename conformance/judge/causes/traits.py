"""What can be said of a call that a port may branch on: its options, its sizes and the range of its data."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from conformance.arrays import Array
from conformance.spec import Call

Dims = tuple[int, ...]

_IMAGE_AXES = ("batch", "channels", "height", "width")
_IMAGE_UNITS = {
    (0, 1): "batch item{}",
    (1, 2): "channel{}",
    (2, 3): "row{}",
    (3, 4): "column{}",
    (0, 2): "plane{} (batch x channels)",
    (0, 3): "row{} (batch x channels x height)",
    (1, 4): "element{} of each batch item",
    (2, 4): "element{} of each plane",
}
_MOST_TENSORS = 3


class Trait(NamedTuple):
    name: str
    # A size is one axis or option, and a total the product of several. A flag is worded whole by its name.
    kind: Literal["word", "flag", "option", "size", "total", "rare total", "data", "data word", "data flag"]

    @property
    def is_of_data(self) -> bool:
        return self.kind.startswith("data")


Traits = Mapping[Trait, Any]


def traits_of(call: Call, outputs: Mapping[str, Dims], settings: Mapping[str, Any] | None = None) -> Traits:
    """The plainest first. `settings` are those of the call's case, which name some sizes as its users do."""
    tensors = [(name, x) for name, x in call.tensors.items() if name in call.op.inputs or not call.op.inputs]
    tensors = (tensors or list(call.tensors.items()))[:_MOST_TENSORS]
    found = [*_options(call), *_settings(call, settings)]
    for name, x in tensors:
        found += _sizes(name, x.shape, is_image=x is tensors[0][1])
    if isinstance(groups := call.keywords.get("groups"), int) and tensors and tensors[0][1].ndim > 1:
        name, x = tensors[0]
        found.append((Trait(f"channels of `{name}` per group", "total"), x.shape[1] // groups))
        found.append(
            (Trait(f"elements of `{name}` per item and group", "total"), math.prod(x.shape[1:]) // groups)
        )
    for name, shape in list(outputs.items())[:1]:
        found += _sizes("the output" if name == "output" else f"the output `{name}`", shape, is_image=True)
    for name, x in tensors:
        found += _data(name, x)
    return dict(found)


def unit_of(rank: int, start: int, stop: int, *, is_image: bool = True) -> str:
    """What a loop over these axes counts, with a place for an index."""
    if is_image and rank == len(_IMAGE_AXES) and (start, stop) in _IMAGE_UNITS:
        return _IMAGE_UNITS[start, stop]
    if (start, stop) == (0, rank):
        return "element{}" + " in memory order" * (rank > 1)
    return (
        f"index{{}} of axis {start}"
        if stop == start + 1
        else f"index{{}} of axes {start} to {stop - 1} flattened"
    )


def _options(call: Call) -> Iterator[tuple[Trait, Any]]:
    needed = call.needs()
    for name, value in call.keywords.items():
        if name not in call.op.options:
            yield Trait(f"`{name}` given", "flag"), value is not None
            yield Trait(f"no `{name}`", "flag"), value is None
        elif isinstance(value, str | bool):
            yield Trait(name, "word"), value
        else:
            if call.op.options[name].default is not call.op.options[name].empty:
                yield Trait(f"{name} other than its default", "flag"), name in needed
            if isinstance(value, int | float):
                yield Trait(name, "size" if isinstance(value, int) else "option"), value
            elif isinstance(value, tuple):
                yield Trait(f"length of {name}", "size"), len(value)
    if call.op.takes_sources:
        yield Trait("the number of inputs", "size"), len(call.inputs)
    for x in call.inputs[:1]:
        yield Trait(f"{x.ndim}-D input", "flag"), True
        yield Trait(f"{x.dtype} input", "flag"), True


def _settings(call: Call, settings: Mapping[str, Any] | None) -> Iterator[tuple[Trait, Any]]:
    for name, keyword in call.op.draw_keywords.items() if settings else ():
        value = settings.get(name, keyword.default) if settings else None
        if name not in call.keywords and isinstance(value, str | int) and not isinstance(value, bool):
            yield Trait(name, "data word" if isinstance(value, str) else "size"), value


def _sizes(name: str, shape: Dims, *, is_image: bool) -> Iterator[tuple[Trait, Any]]:
    is_image &= len(shape) == len(_IMAGE_AXES)
    owner = name if name.startswith("the ") else f"`{name}`"
    axes = _IMAGE_AXES if is_image else [f"axis {axis}" for axis in range(len(shape))]
    for axis, length in zip(axes, shape, strict=True):
        yield Trait(f"{axis} of {owner}", "size"), length
    yield Trait(f"size of {owner}", "total"), math.prod(shape)
    for start in range(len(shape)):
        for stop in range(start + 2, len(shape) + (start > 0)):
            product = " x ".join(axes[start:stop]) if is_image else f"product of axes {start} to {stop - 1}"
            kind: Any = "total" if stop == len(shape) or stop == 2 else "rare total"
            yield Trait(f"{product} of {owner}", kind), math.prod(shape[start:stop])


@np.errstate(all="ignore")
def _data(name: str, x: Array) -> Iterator[tuple[Trait, Any]]:
    is_finite = np.isfinite(x)
    yield Trait(f"NaN or an infinity in `{name}`", "data flag"), not is_finite.all()
    finite = x if is_finite.all() else x[is_finite]
    if finite.size:
        low, high = float(finite.min()), float(finite.max())
        yield Trait(f"the largest magnitude in `{name}`", "data"), max(-low, high)
        yield Trait(f"the largest value in `{name}`", "data"), high
        yield Trait(f"the lowest value in `{name}`", "data"), low
