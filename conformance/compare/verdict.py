"""From an output and what was expected of it to a row of the results."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from conformance.arrays import Array, Mask, Outputs
from conformance.bounds import Expected
from conformance.compare.evidence import gather_evidence
from conformance.compare.grade import grade, grade_failure
from conformance.compare.measure import measure, mismatch, rejects_zeros, wrong_elements
from conformance.compare.results import REFERENCE, Row, Status


@dataclass(frozen=True)
class Heading:
    """The columns that say what was compared."""

    case: str
    op: str
    backend: str
    against: str = REFERENCE
    output: str = ""

    def row(self, status: Status, reason: str) -> Row:
        return Row(**vars(self), status=status, diagnosis=reason)


def verdict(heading: Heading, actual: Array, expected: Expected) -> Row:
    if problem := mismatch(actual, expected):
        return heading.row("error", f"`{heading.output}` {problem}")
    found = measure(actual, expected)
    if found.wrong:
        graded = grade_failure(actual, expected, is_convolution="convolutional" in heading.op)
        evidence = gather_evidence(actual, expected)
        found.vacuous = 0  # it only qualifies a pass
        return Row(**vars(heading), status="fail", **vars(found), **vars(graded), evidence=evidence)
    if found.unspecified == found.elements > 0:
        return Row(
            **vars(heading), status="unspecified", elements=found.elements, unspecified=found.unspecified
        )
    status: Status = "unspecified" if found.vacuous and not rejects_zeros(expected) else "pass"
    graded = grade(actual, expected)
    return Row(**vars(heading), status=status, **vars(found), **vars(graded))


def verdicts(heading: Heading, outputs: Outputs, expected: Mapping[str, Expected]) -> dict[str, Row]:
    """A row for each output that is expected, by name."""
    rows = {}
    for name, one in expected.items():
        named = replace(heading, output=name)
        rows[name] = (
            verdict(named, outputs[name], one)
            if name in outputs
            else named.row("error", f"did not return `{name}`")
        )
    return rows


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
    return replace(own, value=value, bound=own.bound + other.bound, alternatives=alternatives, magnitude=None)


def without(defects: Mask, actual: Array, expected: Expected) -> tuple[Array, Expected]:
    """Leave out the elements at which the other side is itself wrong."""
    return actual[~defects], expected.moved(lambda array: array[~defects])
