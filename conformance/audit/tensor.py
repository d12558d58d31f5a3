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
    # Its values in order, to be read before the next tensor; None if they are not floating-point.
    pieces: Iterable[Array] | None
