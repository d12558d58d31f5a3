"""Looking inside a reference, for a run that wants its values and no bounds."""

from collections.abc import Callable
from typing import Protocol

from conformance.arrays import Floats


class Probe(Protocol):
    """Under a profile that has one, radii and magnitudes mean nothing, and float32 values stay float32."""

    def total(self, value: Floats, size: Callable[[], Floats], terms: int, of: str = "") -> Floats:
        """What a long sum comes to. `size` adds up the sizes of its terms, which are `of` a kind."""

    def stored(self, value: Floats) -> Floats:
        """What is left of a result that a layer stores before its activation."""

    def exponential(self, exponent: Floats) -> None:
        """The plain formula takes e to this power, and a careful kernel does not."""

    def epsilon(self, value: float) -> None:
        """A norm adds this to its variance."""
