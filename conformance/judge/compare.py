"""From an output and what was expected of it to a row of the results."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from conformance.arrays import Array, Mask
from conformance.bounds import Expected
from conformance.judge.evidence import gather_evidence
from conformance.judge.grade import grade, grade_failure
from conformance.judge.limits import tightness
from conformance.judge.measure import Measurement, measure, mismatch, rejects_zeros, wrong_elements
from conformance.judge.results import COLUMNS, REFERENCE, Row, Status
from conformance.judge.second_test import failing_part, is_mostly_error, tightened
from conformance.judge.symptoms import symptom_of, symptom_of_error


@dataclass(frozen=True)
class Heading:
    """The columns that say what was compared."""

    case: str
    op: str
    backend: str
    against: str = REFERENCE
    output: str = ""

    def row(self, status: Status, reason: str) -> Row:
        symptom = symptom_of_error(reason) if status == "error" else None
        return Row(**vars(self), status=status, diagnosis=reason, symptom=symptom)


class Comparison(NamedTuple):
    limits: Expected  # those that were applied: the derived bound, or the second test's if only that fails
    found: Measurement
    remark: str = ""


def compare(actual: Array, expected: Expected) -> Comparison:
    """Both tests, on an output of the right shape and type."""
    found = measure(actual, expected)
    if not found.wrong and (failing := failing_part(actual, expected, found)):
        return Comparison(failing[0], measure(actual, failing[0]), failing[1])
    return Comparison(expected, found)


def passes(actual: Array, expected: Expected) -> bool:
    return not mismatch(actual, expected) and not compare(actual, expected).found.wrong


def verdict(heading: Heading, actual: Array, expected: Expected) -> Row:
    if problem := mismatch(actual, expected):
        return heading.row("error", f"`{heading.output}` {problem}")
    limits, found, remark = compare(actual, expected)
    measured = {name: value for name, value in vars(found).items() if name in COLUMNS}
    if heading.against == REFERENCE:
        measured |= tightness(expected)._asdict()
    row = Row(**vars(heading), status="pass", diagnosis=remark, **measured)
    if found.wrong:
        graded = grade_failure(actual, expected)
        evidence, symptom = gather_evidence(actual, limits), symptom_of(actual, limits)
        return replace(row, status="fail", vacuous=0, **vars(graded), evidence=evidence, symptom=symptom)
    if expected.typical and expected.slack and (found.vacuous or found.unspecified):
        found = measure(actual, tightened(expected, expected.typical_radius()))
        row = replace(row, vacuous=found.vacuous, unspecified=found.unspecified)
    if found.unspecified == found.elements > 0:
        return Row(
            **vars(heading), status="unspecified", elements=found.elements, unspecified=found.unspecified
        )
    fails_zeros = _fails_zeros(expected)
    if row.vacuous and not fails_zeros:
        row = replace(row, status="unspecified")
    elif expected.slack and is_mostly_error(actual, expected):
        reason = "its errors are a fifth of the signal or more, and this arithmetic would allow them"
        return replace(row, status="unspecified", diagnosis=reason)
    shows_enough = 2 * (found.unspecified + found.nonfinite) <= found.elements
    is_meant_empty = not found.elements and expected.signed_zero  # then the type is the whole answer
    decisive = (fails_zeros and shows_enough) or is_meant_empty
    return replace(row, decisive=decisive, **vars(grade(actual, expected)))


def _fails_zeros(expected: Expected) -> bool:
    if rejects_zeros(expected):
        return True
    with np.errstate(all="ignore"):
        zeros = np.where(np.isfinite(expected.value), 0, expected.value).astype(expected.dtype)
    return bool(compare(zeros, expected).remark)


def agreement(own: Expected, other_output: Array, other: Expected) -> Expected:
    """What agrees with another implementation: within both bounds of it, or across a jump from it."""
    with np.errstate(invalid="ignore"):
        value = other_output.astype(np.float64)
    alternatives: tuple[tuple[Array, Array], ...] = ()
    if own.alternatives or other.alternatives:
        stands = ~wrong_elements(other_output, other)
        sides = ((own.value, own.bound), *own.alternatives)
        alternatives = tuple(
            (np.where(stands, side, value), np.where(stands, bound, 0.0)) for side, bound in sides
        )
    bound = own.bound + other.bound
    return replace(own, value=value, bound=bound, alternatives=alternatives, magnitude=None, typical=None)


def without(defects: Mask, actual: Array, expected: Expected) -> tuple[Array, Expected]:
    """Leave out the elements at which the other side is itself wrong."""
    return actual[~defects], expected.moved(lambda array: array[~defects])
