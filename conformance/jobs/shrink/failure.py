"""How a call fails, and what makes two failures the same kind."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Expected, Profile
from conformance.graph.expectations import Expectation
from conformance.graph.nodes import Graph, as_graph
from conformance.judge.compare import compare
from conformance.judge.judge import judge
from conformance.judge.measure import deviation, mismatch
from conformance.judge.results import Row
from conformance.spec import Call, Outcome, Port

_CLASSES = ("a number", "an infinity", "NaN")


class Kind(NamedTuple):
    fault: Literal["value", "shape", "type", "error"]
    place: str  # the op or the layer's type, and the output unless it is the first
    detail: str = ""  # of a value, the classes given and expected; of an error, its type or signal


@dataclass(frozen=True, eq=False)
class Fault:
    kind: Kind
    outcome: Outcome
    expected: Mapping[str, Expected]
    output: str = ""
    element: int = 0  # the wrong value's place in the flattened output

    def __str__(self) -> str:
        if self.kind.fault == "error":
            return self.outcome.reason or f"did not return `{self.output}`"
        actual, expected = self.outcome.outputs[self.output], self.expected[self.output]
        if self.kind.fault != "value":
            return f"{self.kind.place} {mismatch(actual, expected)}"
        got, right = float(actual.flat[self.element]), expected.value.flat[self.element]
        return f"{self.kind.place} gives {got:.9g} for {right:.9g}"


@dataclass(frozen=True, eq=False)
class Failure(Fault):
    call: Call = field(kw_only=True)


def failures(call: Call, outcome: Outcome, profile: Profile) -> Iterator[Failure]:
    for fault in faults(call, outcome, profile):
        yield Failure(**vars(fault), call=call)


def faults(work: Call | Graph, outcome: Outcome, profile: Profile) -> Iterator[Fault]:
    """One for each kind of failure of each output, in the outputs' order."""
    if outcome.status == "error":
        cause = re.split(r"[:;(]", outcome.reason)[0].strip()
        yield Fault(Kind("error", "", cause), outcome, work.expect(profile) if isinstance(work, Call) else {})
        return
    judged = [pair for pair in judge("", work, Port("", profile=profile), outcome) if pair[1]]
    expected = {row.output: _limits(row, one) for row, one in judged if one and one.expected}
    graph = as_graph(work)
    for position, (row, _) in enumerate(judged):
        output = row.output
        place = graph.producers[output].op if graph else f"{row.op}'s {output}" if position else row.op
        if row.wrong:
            for classes, element in _worst_by_class(outcome.outputs[output], expected[output]).items():
                yield Fault(Kind("value", place, classes), outcome, expected, output, element)
        elif output not in outcome.outputs:
            yield Fault(Kind("error", place), outcome, expected, output)
        elif row.status == "error":
            kind = Kind(
                "type" if outcome.outputs[output].shape == expected[output].value.shape else "shape", place
            )
            yield Fault(kind, outcome, expected, output)


def _limits(row: Row, found: Expectation) -> Expected:
    assert found.expected
    return (
        compare(found.actual, found.expected).limits
        if row.wrong and found.actual is not None
        else found.expected
    )


def _worst_by_class(actual: Array, expected: Expected) -> dict[str, int]:
    """The worst element for each pair of classes given and expected; plain numbers come first."""
    ratio = deviation(actual, expected).ratio.ravel()
    with np.errstate(invalid="ignore"):
        pairs = _classes(actual.astype(np.float64)) * len(_CLASSES) + _classes(expected.value)
    worst = {}
    for pair in np.unique(pairs[ratio > 1]):
        given, right = divmod(int(pair), len(_CLASSES))
        ranked = np.where((pairs == pair) & (ratio > 1), ratio, 0)
        worst[f"{_CLASSES[given]} for {_CLASSES[right]}"] = int(ranked.argmax())
    return worst


def _classes(values: Array) -> Array:
    return np.ravel(np.isinf(values) + 2 * np.isnan(values))
