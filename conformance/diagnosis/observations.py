"""What a port returned for one call or one layer, and how a suspected mistake fares against it."""

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.bounds import Expected, Profile
from conformance.compare.measure import deviation, measure, mismatch, wrong_elements
from conformance.darknet import NETWORK_INPUT, Network
from conformance.diagnosis.suspects import Suspect, suspects_for
from conformance.mistakes import Misreading
from conformance.networks import NETWORK
from conformance.networks.graph import Weights, call_for, expect_layer, sources_of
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
        is_reproduced = _conforms(outputs, predicted)
        if not self.is_wrong:
            return Fit.SILENT if is_reproduced else Fit.CONTRADICTED
        expected = self.expected()
        is_hidden = _conforms({name: one.rounded() for name, one in expected.items()}, predicted)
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
        return self.dimensions, *_words(self.call.keywords)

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


@dataclass(eq=False)
class NetworkRun:
    """A port's outputs of a whole network."""

    network: Network
    weights: Weights
    weights_file: Callable[[], bytes]
    x: Array
    outputs: Mapping[int, Array]
    _last_misread: tuple[str, tuple[Network, Weights] | None] = ("", None)

    def inputs(self, network: Network, index: int) -> list[Array]:
        """Raises KeyError where the port gave none."""
        sources = sources_of(network, network.layers[index])
        return [self.x if source == NETWORK_INPUT else self.output(source) for source in sources]

    def output(self, index: int) -> Array:
        return self.outputs[index].astype(np.float32, copy=False)

    def has_inputs(self, index: int) -> bool:
        sources = set(sources_of(self.network, self.network.layers[index])) - {NETWORK_INPUT}
        return all(source in self.outputs for source in sources)

    def shape(self, index: int) -> tuple[int, ...]:
        return len(self.x), *self.network.layers[index].result_shape

    def misshapen_source(self, index: int) -> int | None:
        sources = sources_of(self.network, self.network.layers[index])
        given = (one for one in sources if one in self.outputs)
        return next((one for one in given if self.outputs[one].shape != self.shape(one)), None)

    def misread(self, suspect: Misreading) -> tuple[Network, Weights] | None:
        """Only the last is kept, since each is as large as the model."""
        if self._last_misread[0] != suspect.name:
            self._last_misread = suspect.name, None
            self._last_misread = suspect.name, suspect.read(self.network, self.weights_file())
        return self._last_misread[1]


@dataclass(eq=False, kw_only=True)
class LayerObservation(Observation):
    """A layer on the port's own inputs. Nothing is kept of its tensors, which may be large."""

    run: NetworkRun
    index: int

    @property
    def suspects(self) -> Sequence[Suspect]:
        return (*suspects_for(self.op), *suspects_for(NETWORK))

    @property
    def code_path(self) -> tuple[Any, ...]:
        return self.op, *_words(self.run.network.layers[self.index].options)

    def outputs(self) -> Outputs:
        return {str(self.index): self.run.output(self.index)}

    @cached_property
    def origin(self) -> int:
        """The layer at which its input took a wrong shape, or else this one."""
        index = self.index
        while (source := self.run.misshapen_source(index)) is not None:
            index = source
        return index

    def expected(self) -> Prediction:
        if self.origin != self.index:  # only the shape is known
            shape = self.run.shape(self.index)
            return {str(self.index): Expected(np.zeros(shape), np.full(shape, np.inf), np.dtype(np.float32))}
        return self._under(self.run.network, self.run.weights, self.index)

    def predicted(self, suspect: Suspect) -> Prediction | None:
        if isinstance(suspect, Misreading):
            misread = self.run.misread(suspect)
            return self._under(*misread, self.index) if misread and self._explains_origin(*misread) else None
        if self.origin != self.index:
            return None
        network, layer = self.run.network, self.run.network.layers[self.index]
        call = call_for(network, layer, self.run.inputs(network, self.index), self.run.weights[self.index])
        if not (predicted := suspect.predict(call, self.profile)):
            return None
        first, shape = next(iter(predicted.values())), self.run.shape(self.index)
        fits = first.value.size == np.prod(shape)
        return {str(self.index): first.moved(lambda array: array.reshape(shape)) if fits else first}

    def _explains_origin(self, network: Network, weights: Weights) -> bool:
        """A layer that only passes a wrong shape on would match any misreading that gives that shape."""
        return self.origin == self.index or _conforms(
            {str(self.origin): self.run.output(self.origin)}, self._under(network, weights, self.origin)
        )

    def _under(self, network: Network, weights: Weights, index: int) -> Prediction:
        layer, inputs = network.layers[index], self.run.inputs(network, index)
        return {str(index): expect_layer(network, layer, inputs, weights[index], self.profile)}


def _words(options: Mapping[str, Any]) -> list[str]:
    return [value for value in options.values() if isinstance(value, str)]


def _conforms(outputs: Outputs, expected: Prediction) -> bool:
    return all(
        name in outputs and not mismatch(outputs[name], one) and not measure(outputs[name], one).wrong
        for name, one in expected.items()
    )


def _speaks_of_the_errors(outputs: Outputs, expected: Prediction, predicted: Prediction) -> bool:
    """A prediction that leaves the wrong elements unspecified explains nothing."""
    for name in expected.keys() & predicted.keys():
        actual = outputs[name]
        if mismatch(actual, expected[name]):
            return True  # it foretold the wrong shape or type
        wrong = wrong_elements(actual, expected[name])
        if (wrong & ~np.isnan(deviation(actual, predicted[name]).ratio)).any():
            return True
    return False
