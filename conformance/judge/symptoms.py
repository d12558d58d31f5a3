"""How an output fails and by how much: what a baseline records, and holds a known failure to."""

import math
import re
from dataclasses import dataclass

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Expected
from conformance.judge.measure import deviation

WRONG_VALUES = "wrong values"
LOW_PRECISION = "low precision"
NONFINITE = "NaN or infinity"

# Another processor rounds otherwise, so a failure may grow this much and still be the same.
_LEEWAY = 1.25
_OTHER_DATA_LEEWAY = 4
_MUCH_SMALLER = 0.5
# Errors this large are not rounding, so the same mistake gives the same ones again.
_GROSS = 0.01
_FINGERPRINT_LEEWAY = 0.02
_SHAPE = re.compile(r"\([\d, ]*\)")


@dataclass(frozen=True)
class Symptom:
    kind: str
    wrong: int = 0
    error: float = 0.0  # the largest |error| / (1 + |expected|) of a wrong, finite element
    distance: float = 0.0  # the mean of |error| / (|got| + |expected|), counting right elements as 0
    fingerprint: float = 0.0  # where the errors are gross, their sum under fixed random signs

    def change_from(self, seen: "Symptom") -> str:
        """How this is worse than what was seen, or another failure; else nothing."""
        if self.kind != seen.kind:
            return f"worse than recorded, as it fails in another way: {self.kind}, and was {seen.kind}"
        if self.error > _LEEWAY * seen.error:
            return f"worse than recorded: the error is {self.error:.3g}, and was {seen.error:.3g}"
        if self.wrong > _LEEWAY * seen.wrong + 2:
            return f"worse than recorded: {self.wrong:,} elements are wrong, and {seen.wrong:,} were"
        if self.distance > _LEEWAY * seen.distance:
            return f"worse than recorded: the mean error is {self.distance:.3g}, and was {seen.distance:.3g}"
        is_other = seen.fingerprint and abs(self.fingerprint - seen.fingerprint) > _FINGERPRINT_LEEWAY
        if is_other and self.distance > _MUCH_SMALLER * seen.distance:
            return "fails in another way than recorded: the errors are as large, but other ones"
        return ""

    def resembles(self, seen: "Symptom") -> bool:
        """For a failure on other data than was recorded, where only its kind and rough size can agree."""
        kind, seen_kind = (_SHAPE.sub("", one.kind) for one in (self, seen))
        is_alike = kind == seen_kind or (kind, seen_kind) == (WRONG_VALUES, NONFINITE)
        return is_alike and self.distance <= _OTHER_DATA_LEEWAY * max(seen.distance, _GROSS)


def symptom_of_error(reason: str) -> Symptom:
    """The exception's type, the signal, or the wrong shape, without what varies from run to run."""
    return Symptom(re.split(r"[:;]| in [\d.]+ s", reason)[0].strip())


def symptom_of(actual: Array, expected: Expected) -> Symptom:
    found = deviation(actual, expected)
    places = np.flatnonzero(found.ratio > 1)
    with np.errstate(all="ignore"):
        got, value = actual.ravel()[places].astype(np.float64), np.ravel(found.value)[places]
        relative = np.nan_to_num((got - value) / (np.abs(got) + np.abs(value)), nan=1.0)
        mixed = np.abs(got - value) / (1 + np.abs(value))
    is_gross = np.abs(relative).mean() > _GROSS
    # The top bit of a multiplicative hash, which is the same on every machine.
    signs = 1 - 2.0 * ((places.astype(np.uint64) + 1) ** 2 * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(63))
    is_constant = (actual == actual.flat[0]).all() and (found.value != found.value.flat[0]).any()
    return Symptom(
        NONFINITE
        if not (np.isfinite(got) & np.isfinite(value)).all()
        else "one value throughout"
        if is_constant
        else WRONG_VALUES,
        places.size,
        float(mixed.max(where=np.isfinite(mixed), initial=0)) if np.isfinite(value).any() else 0.0,
        float(np.abs(relative).sum() / actual.size),
        float(signs @ relative / math.sqrt(places.size)) if is_gross else 0.0,
    )
