"""What a port returned for one call, and how a suspected mistake fares against it."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from conformance.arrays import Outputs
from conformance.bounds import Expected, Profile
from conformance.judge.causes.catalogue import Misreading, Suspect, suspects_for
from conformance.judge.causes.trimming import Part, part_of
from conformance.judge.compare import compare, passes
from conformance.judge.measure import deviation, mismatch, wrong_elements
from conformance.spec import Call

Prediction = Mapping[str, Expected]

_LARGE, _TOO_LARGE = 1 << 18, 1 << 22


class Fit(enum.Enum):
    SILENT = enum.auto()  # the mistake would not show here
    CONTRADICTED = enum.auto()  # it would show, and the output is not what it gives
    CONSISTENT = enum.auto()  # it gives this wrong output, but could also give the right one
    REPRODUCED = enum.auto()  # it gives this wrong output, and not the right one


@dataclass(eq=False, kw_only=True)
class Observation(ABC):
    op: str
    is_wrong: bool
    profile: Profile
    _fits: dict[str, Fit] = field(default_factory=dict)

    @property
    @abstractmethod
    def suspects(self) -> Sequence[Suspect]: ...

    @property
    @abstractmethod
    def code_path(self) -> tuple[Any, ...]:
        """Ports branch on such options as the mode, so a mistake may be on one path only."""

    @abstractmethod
    def outputs(self) -> Outputs: ...

    @abstractmethod
    def expected(self) -> Prediction: ...

    @abstractmethod
    def predicted(self, suspect: Suspect) -> Prediction | None: ...

    def fit(self, suspect: Suspect) -> Fit:
        if suspect.name not in self._fits:
            try:
                predicted = self.predicted(suspect)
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
        if is_reproduced and speaks_of_the_errors(outputs, expected, predicted):
            return Fit.CONSISTENT if is_hidden else Fit.REPRODUCED
        return Fit.SILENT if is_hidden or is_reproduced else Fit.CONTRADICTED


@dataclass(eq=False, kw_only=True)
class CallObservation(Observation):
    make_call: Callable[[], Call]
    returned: Outputs

    @cached_property
    def call(self) -> Call:
        return self.make_call()

    @cached_property
    def whole(self) -> Prediction:
        return self.call.expect(self.profile, self.returned)

    @cached_property
    def part(self) -> Part | None:
        """Of a large call, on which every suspect would take too long."""
        is_large = self.is_wrong and _work(self.call, self.returned) > _LARGE
        return part_of(self.call, self.returned, self.whole, self.profile) if is_large else None

    @cached_property
    def is_searched(self) -> bool:
        work = _work(self.part.call if self.part else self.call, self.outputs())
        return work <= (_TOO_LARGE if self.is_wrong else _LARGE)

    @property
    def suspects(self) -> Sequence[Suspect]:
        return suspects_for(self.op)

    @property
    def code_path(self) -> tuple[Any, ...]:
        return *(x.ndim for x in self.call.inputs[:1]), *words_in(self.call.keywords)

    def outputs(self) -> Outputs:
        part = self.part
        return {part.name: part.of_whole(self.returned[part.name])} if part else self.returned

    def expected(self) -> Prediction:
        return self.expected_under(self.profile) if self.part else self.whole

    def expected_under(self, profile: Profile) -> Prediction:
        if self.part:
            return self.part.judged(self.part.call.expect(profile))
        return self.call.expect(profile, self.returned)

    def predicted(self, suspect: Suspect) -> Prediction | None:
        if isinstance(suspect, Misreading) or self.op not in suspect.ops or not self.is_searched:
            return None
        if not self.part:
            return suspect.predict(self.call, self.profile, self.returned)
        predicted = suspect.predict(self.part.call, self.profile)
        return predicted and self.part.judged(predicted)


def _work(call: Call, outputs: Outputs) -> int:
    """An output element costs a suspect far more than an input element does."""
    return sum(one.size for one in outputs.values()) + sum(x.size for x in call.tensors.values()) // 8


def words_in(options: Mapping[str, Any]) -> list[str]:
    return [value for value in options.values() if isinstance(value, str)]


def conforms(outputs: Outputs, expected: Prediction) -> bool:
    return all(name in outputs and passes(outputs[name], one) for name, one in expected.items())


def speaks_of_the_errors(outputs: Outputs, expected: Prediction, predicted: Prediction) -> bool:
    """A prediction that leaves the wrong elements unspecified explains nothing."""
    for name in expected.keys() & predicted.keys():
        actual = outputs[name]
        if mismatch(actual, expected[name]):
            return True  # it foretold the wrong shape or type
        wrong = wrong_elements(actual, compare(actual, expected[name]).limits)
        if (wrong & ~np.isnan(deviation(actual, predicted[name]).ratio)).any():
            return True
    return False
