"""What a port returned for one call, and how a suspected mistake fares against it."""

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from conformance.arrays import Outputs
from conformance.bounds import Expected, Profile
from conformance.compare.measure import deviation, mismatch, wrong_elements
from conformance.compare.verdict import compare, passes
from conformance.diagnosis.suspects import Suspect, suspects_for
from conformance.mistakes import Misreading
from conformance.ops import Call

Prediction = Mapping[str, Expected]


class Fit(enum.Enum):
    SILENT = enum.auto()  # the mistake would not show here
    CONTRADICTED = enum.auto()  # it would show, and the output is not what it gives
    CONSISTENT = enum.auto()  # it gives this wrong output, but could also give the right one
    REPRODUCED = enum.auto()  # it gives this wrong output, and not the right one


@dataclass(eq=False, kw_only=True)
class Observation:
    op: str
    is_wrong: bool
    profile: Profile
    _fits: dict[str, Fit] = field(default_factory=dict)

    @property
    def suspects(self) -> Sequence[Suspect]:
        raise NotImplementedError

    @property
    def code_path(self) -> tuple[Any, ...]:
        """Ports branch on such options as the mode, so a mistake may be on one path only."""
        raise NotImplementedError

    def outputs(self) -> Outputs:
        raise NotImplementedError

    def expected(self) -> Prediction:
        raise NotImplementedError

    def predicted(self, suspect: Suspect) -> Prediction | None:
        raise NotImplementedError

    def fit(self, suspect: Suspect) -> Fit:
        if suspect.name not in self._fits:
            try:
                predicted = self.predicted(suspect) if suspect in self.suspects else None
            except Exception:  # a user's shapes may be such that the mistaken code cannot run
                predicted = None
            self._fits[suspect.name] = self._fit(predicted) if predicted else Fit.SILENT
        return self._fits[suspect.name]

    def _fit(self, predicted: Prediction) -> Fit:
        outputs = self.outputs()
        is_reproduced = conforms(outputs, predicted)
        if not self.is_wrong:
            return Fit.SILENT if is_reproduced else Fit.CONTRADICTED
        expected = self.expected()
        is_hidden = conforms({name: one.rounded() for name, one in expected.items()}, predicted)
        if is_reproduced and _speaks_of_the_errors(outputs, expected, predicted):
            return Fit.CONSISTENT if is_hidden else Fit.REPRODUCED
        return Fit.SILENT if is_hidden or is_reproduced else Fit.CONTRADICTED


@dataclass(eq=False, kw_only=True)
class CallObservation(Observation):
    make_call: Callable[[], Call]
    returned: Outputs

    @cached_property
    def call(self) -> Call:
        return self.make_call()

    @property
    def suspects(self) -> Sequence[Suspect]:
        return suspects_for(self.op)

    @property
    def code_path(self) -> tuple[Any, ...]:
        return self.dimensions, *words_in(self.call.keywords)

    @property
    def dimensions(self) -> int:
        return self.call.inputs[0].ndim if self.call.inputs else 0

    def outputs(self) -> Outputs:
        return self.returned

    def expected(self) -> Prediction:
        return self._expected

    @cached_property
    def _expected(self) -> Prediction:
        return self.call.expect(self.profile, self.returned)

    def predicted(self, suspect: Suspect) -> Prediction | None:
        return (
            None
            if isinstance(suspect, Misreading)
            else suspect.predict(self.call, self.profile, self.returned)
        )


def words_in(options: Mapping[str, Any]) -> list[str]:
    return [value for value in options.values() if isinstance(value, str)]


def conforms(outputs: Outputs, expected: Prediction) -> bool:
    return all(name in outputs and passes(outputs[name], one) for name, one in expected.items())


def _speaks_of_the_errors(outputs: Outputs, expected: Prediction, predicted: Prediction) -> bool:
    """A prediction that leaves the wrong elements unspecified explains nothing."""
    for name in expected.keys() & predicted.keys():
        actual = outputs[name]
        if mismatch(actual, expected[name]):
            return True  # it foretold the wrong shape or type
        wrong = wrong_elements(actual, compare(actual, expected[name]).limits)
        if (wrong & ~np.isnan(deviation(actual, predicted[name]).ratio)).any():
            return True
    return False
