"""What every format's reader yields."""

from collections.abc import Iterable
from dataclasses import dataclass

from conformance.arrays import Array


@dataclass(frozen=True)
class Place:
    layer: int | str  # darknet's layers have an index, the others a name
    name: str
    folded: bool = False  # made by folding batch norm, not stored in the file

    def __str__(self) -> str:
        return f"layer {self.layer}, {self.name}"


@dataclass(frozen=True)
class Tensor:
    place: Place
    # Its values in order, to be read before the next tensor; None if they are not audited.
    pieces: Iterable[Array] | None
    unread: str = ""  # its type, if it may hold floats and cannot be read


def place_of(key: str) -> Place:
    return Place(key.rpartition(".")[0] or key, key)


def tensor_of(place: Place, values: Array) -> Tensor:
    """A complex value counts as its two parts."""
    return Tensor(place, [values.ravel().view(values.real.dtype) if values.dtype.kind == "c" else values])
