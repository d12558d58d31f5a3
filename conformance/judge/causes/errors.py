"""The wrong elements of one output."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Expected
from conformance.judge.compare import compare
from conformance.judge.measure import wrong_elements

# Fewer distinct wrong values fit some suspect, rearrangement or factor by chance.
_ENOUGH_VALUES = 4
_GLANCE = 1000


@dataclass(frozen=True, eq=False)
class Errors:
    places: Array  # in the flattened output
    got: Floats
    value: Floats
    bound: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, actual: Array, expected: Expected) -> "Errors":
        limits = compare(actual, expected).limits
        places = np.flatnonzero(wrong_elements(actual, limits))
        got, value, bound = (np.ravel(array)[places] for array in (actual, limits.value, limits.bound))
        return cls(places, got.astype(np.float64), value, bound)

    @cached_property
    def are_telling(self) -> bool:
        return is_telling(self.got)

    @cached_property
    def signature(self) -> str:
        """The one value that they all have, if they do."""
        values = np.unique(self.got[:_GLANCE])
        return str(values[0]) if values.size == 1 else ""

    @cached_property
    @np.errstate(all="ignore")
    def clearest(self) -> int | None:
        """The finite error that is largest against its rounding."""
        ratio = np.abs(self.got - self.value) / (self.bound + 2**-24 * np.abs(self.got) + 1e-45)
        return int(np.where(np.isfinite(ratio), ratio, 0).argmax()) if np.isfinite(ratio).any() else None


def is_telling(wrong_values: Array) -> bool:
    return np.unique(wrong_values[np.isfinite(wrong_values)][:_GLANCE]).size >= _ENOUGH_VALUES
