"""What a port returned for one call, and how a suspected mistake fares against it."""

import enum
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from conformance.arrays import Outputs
from conformance.bounds import Expected, Profile
from conformance.judge.causes.catalogue import Misreading, Suspect, suspects_for
from conformance.judge.causes.errors import Errors
from conformance.judge.causes.pattern import Pattern
from conformance.judge.causes.patterns import patterns_of
from conformance.judge.causes.traits import Dims, Traits, traits_of
from conformance.judge.causes.trimming import Part, part_of
from conformance.judge.compare import compare, passes
from conformance.judge.measure import deviation, mismatch, wrong_elements
from conformance.spec import Call, Case

Prediction = Mapping[str, Expected]

LARGE, _TOO_LARGE = 1 << 18, 1 << 22
_ENOUGH_VALUES = 12
# A suspect's bound says little if it is this many times the reference's and this share of the values.
_LOOSER, _NOISE = 8, 1 / 64


class OutOfTime(Exception):
    pass


class Fit(enum.Enum):
    SILENT = enum.auto()  # the mistake would not show here
    CONTRADICTED = enum.auto()  # it would show, and the output is not what it gives
    CONSISTENT = enum.auto()  # it gives this wrong output, but could also give the right one
    REPRODUCED = enum.auto()  # it gives this wrong output, and not the right one


class Overlap(NamedTuple):
    """Of a suspect with an output that it may give only in part."""

    of_errors: float = 0.0  # the share of the wrong elements that it gives
    of_changes: float = 0.0  # the share of the elements that it changes which are as it says


@dataclass(eq=False, kw_only=True)
class Observation(ABC):
    op: str
    is_wrong: bool
    profile: Profile
    # Each layer of a model may be code of its own, so what other layers do says less against a suspect.
    is_own_code: bool = True
    is_probe: bool = False  # then it lies close to many others
    _fits: dict[str, Fit] = field(default_factory=dict, init=False)
    _overlaps: dict[str, Overlap] = field(default_factory=dict, init=False)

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

    @property
    def traits(self) -> Traits:
        return {}

    @property
    def cost(self) -> int:
        """Of trying one suspect, in elements."""
        return 0

    @cached_property
    def errors(self) -> dict[str, Errors]:
        """Of each output that has the right shape and some wrong values."""
        outputs = self.outputs()
        found = {
            name: Errors.of(outputs[name], one)
            for name, one in self.expected().items()
            if name in outputs and not mismatch(outputs[name], one)
        }
        return {name: one for name, one in found.items() if one.places.size}

    @cached_property
    def is_telling(self) -> bool:
        """Whether no suspect could give its wrong values by chance."""
        return any(one.are_telling for one in self.errors.values())

    def fit(self, suspect: Suspect) -> Fit:
        if suspect.name not in self._fits:
            predicted = self._prediction(suspect)
            self._fits[suspect.name] = self._fit(predicted) if predicted else Fit.SILENT
            if self._fits[suspect.name] is Fit.REPRODUCED:
                self._overlaps[suspect.name] = Overlap(1.0, 1.0)
            elif self.is_wrong:
                self._overlaps[suspect.name] = self._overlap(predicted) if predicted else Overlap()
        return self._fits[suspect.name]

    def overlap(self, suspect: Suspect) -> Overlap:
        self.fit(suspect)
        return self._overlaps[suspect.name]

    def _prediction(self, suspect: Suspect) -> Prediction | None:
        try:
            return self.predicted(suspect)
        except OutOfTime:
            raise
        except Exception:  # a user's shapes may be such that the mistaken code cannot run
            return None

    def _overlap(self, predicted: Prediction) -> Overlap:
        outputs, given, changed, kept = self.outputs(), 0, 0, 0
        for name, right in self.expected().items():
            if name not in outputs or name not in predicted or mismatch(outputs[name], predicted[name]):
                return Overlap()
            if not mismatch(outputs[name], right):
                is_changed = wrong_elements(right.rounded(), predicted[name])
                is_given = is_changed & (deviation(outputs[name], predicted[name]).ratio <= 1)
                changed, kept = changed + int(is_changed.sum()), kept + int(is_given.sum())
            if errors := self.errors.get(name):
                there = predicted[name].moved(np.ravel).moved(itemgetter(errors.places))
                given += int((deviation(errors.got, there).ratio <= 1).sum())
        wrong = sum(one.places.size for one in self.errors.values())
        return Overlap(given / max(wrong, 1), kept / max(changed, 1))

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
    returned: Outputs  # may be empty if they were right
    shapes: Mapping[str, Dims] = field(default_factory=dict)  # of those that were not kept
    case: Case | None = None
    is_own_code: bool = False
    may_be_cut: bool = True
    deadline: float = math.inf  # by `time.process_time`

    def uncut(self) -> "CallObservation":
        """A copy that is tried whole, and takes its large tensors with it when it goes."""
        return replace(self, may_be_cut=False)

    @cached_property
    def call(self) -> Call:
        return self.make_call()

    @cached_property
    def whole(self) -> Prediction:
        return self.call.expect(self.profile, self.returned or None)

    @cached_property
    def _summary(self) -> tuple[Traits, int, tuple[Any, ...]]:
        """Read at once, so that the tensors of a large call that passed need not be kept."""
        call = vars(self).get("call") or self.make_call()
        shapes = self.shapes or {name: one.shape for name, one in self.returned.items()}
        path = *(x.ndim for x in call.inputs[:1]), *words_in(call.keywords)
        if (work := work_of(call, shapes)) <= LARGE // 4:
            vars(self)["call"] = call
        return traits_of(call, shapes, self.case.settings if self.case else None), work, path

    @property
    def traits(self) -> Traits:
        return self._summary[0]

    @property
    def work(self) -> int:
        return self._summary[1]

    @property
    def code_path(self) -> tuple[Any, ...]:
        return self._summary[2]

    @cached_property
    def part(self) -> Part | None:
        """Of a large call, on which every suspect would take too long."""
        if not (self.is_wrong and self.may_be_cut) or self.work <= LARGE:
            return None
        whole = self.whole
        part = part_of(self.call, self.returned, whole, self.profile)
        if part and self.patterns is not None:  # all that the whole is needed for, which can now go
            del self.call, self.whole
        return part

    @property
    def searched_call(self) -> Call:
        return self.part.call if self.part else self.call

    @cached_property
    def cost(self) -> int:
        if not self.part:
            return self.work
        return work_of(self.part.call, {name: one.shape for name, one in self.outputs().items()})

    @property
    def is_searched(self) -> bool:
        return self.cost <= (_TOO_LARGE if self.is_wrong else LARGE)

    @cached_property
    def patterns(self) -> list[Pattern]:
        """Of the first output that has wrong values."""
        for name, right in self.whole.items():
            actual, inputs = self.returned.get(name), self.call.tensors
            if actual is not None and not mismatch(actual, right):
                found = patterns_of(
                    actual, right, {key: inputs[key] for key in list(inputs)[: len(self.call.inputs)]}
                )
                if found:
                    return found
        return []

    @property
    def suspects(self) -> Sequence[Suspect]:
        return suspects_for(self.op)

    def outputs(self) -> Outputs:
        return self._outputs

    @cached_property
    def _outputs(self) -> Outputs:
        if part := self.part:
            return {part.name: part.of_whole(self.returned[part.name]).copy()}
        return dict(self.returned) or {name: one.rounded() for name, one in self.whole.items()}

    def expected(self) -> Prediction:
        return self.expected_under(self.profile) if self.part else self.whole

    def expected_under(self, profile: Profile) -> Prediction:
        if self.part:
            return self.part.judged(self.part.call.expect(profile))
        return self.call.expect(profile, self.returned)

    def predicted(self, suspect: Suspect) -> Prediction | None:
        if isinstance(suspect, Misreading) or self.op not in suspect.ops or not self.is_searched:
            return None
        if time.process_time() > self.deadline:
            raise OutOfTime
        if not self.part:
            return suspect.predict(self.call, self.profile, self.outputs())
        predicted = suspect.predict(self.part.call, self.profile)
        return predicted and self.part.judged(predicted)


def are_telling(observations: Iterable[Observation]) -> bool:
    """Whether no suspect could give all their wrong values by chance."""
    values: set[float] = set()
    for one in observations:
        values.update(
            value for errors in one.errors.values() for value in errors.got[:3] if np.isfinite(value)
        )
        if one.is_telling or len(values) >= _ENOUGH_VALUES:
            return True
    return False


def work_of(call: Call, outputs: Mapping[str, Dims]) -> int:
    """An output element costs a suspect far more than an input element does."""
    return sum(map(math.prod, outputs.values())) + sum(x.size for x in call.tensors.values()) // 8


def words_in(options: Mapping[str, Any]) -> list[str]:
    return [value for value in options.values() if isinstance(value, str)]


def conforms(outputs: Outputs, expected: Prediction) -> bool:
    return all(name in outputs and passes(outputs[name], one) for name, one in expected.items())


def speaks_of_the_errors(
    outputs: Outputs, expected: Prediction, predicted: Prediction, *, may_be_vague: bool = False
) -> bool:
    """A prediction that leaves the wrong elements unspecified, or nearly so, explains nothing.

    That of a coarser profile `may_be_vague`, since wider bounds are all that it has to say.
    """
    for name in expected.keys() & predicted.keys():
        actual = outputs[name]
        if mismatch(actual, expected[name]):
            return True  # it foretold the wrong shape or type
        wrong = wrong_elements(actual, compare(actual, expected[name]).limits)
        with np.errstate(all="ignore"):
            fair = np.maximum(_LOOSER * expected[name].bound, np.abs(actual.astype(np.float64)) / _LOOSER)
            is_vague = predicted[name].bound > fair + _NOISE * np.abs(expected[name].value)
        is_vague &= not may_be_vague
        if (wrong & ~is_vague & ~np.isnan(deviation(actual, predicted[name]).ratio)).any():
            return True
    return False
