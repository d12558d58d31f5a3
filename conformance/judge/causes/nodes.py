"""What a port returned for the layers of a network, each on its own inputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.bounds import Expected
from conformance.frameworks.darknet import NETWORK_INPUT, Network
from conformance.judge.causes.observations import Observation, Prediction, conforms, words_in
from conformance.judge.causes.suspects import Suspect, suspects_for
from conformance.spec.mistakes import Misreading
from conformance.frameworks.darknet.ops.network import NETWORK
from conformance.frameworks.darknet.graph import Weights, call_for, expect_layer, sources_of
from conformance.spec import Call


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
        return (*suspects_for(self.run.network.layers[self.origin].type), *suspects_for(NETWORK))

    @property
    def code_path(self) -> tuple[Any, ...]:
        return self.op, *words_in(self.run.network.layers[self.index].options)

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
        """A layer that only passes a wrong shape on fits any suspect, so its origin has to match first."""
        predicted = self._mistaken(suspect, self.origin)
        if not predicted or self.origin == self.index:
            return predicted
        if not conforms({str(self.origin): self.run.output(self.origin)}, predicted):
            return None
        own = self._mistaken(suspect, self.index)
        return own or self._in_shape(self._call(self.index).expect(self.profile), self.index)

    def _mistaken(self, suspect: Suspect, index: int) -> Prediction | None:
        if isinstance(suspect, Misreading):
            misread = self.run.misread(suspect)
            return misread and self._under(*misread, index)
        call = self._call(index)
        predicted = suspect.predict(call, self.profile) if call.name in suspect.ops else None
        return predicted and self._in_shape(predicted, index)

    def _call(self, index: int) -> Call:
        network = self.run.network
        return call_for(
            network, network.layers[index], self.run.inputs(network, index), self.run.weights[index]
        )

    def _in_shape(self, results: Prediction, index: int) -> Prediction:
        first, shape = next(iter(results.values())), self.run.shape(index)
        fits = first.value.size == np.prod(shape)
        return {str(index): first.moved(lambda array: array.reshape(shape)) if fits else first}

    def _under(self, network: Network, weights: Weights, index: int) -> Prediction:
        layer, inputs = network.layers[index], self.run.inputs(network, index)
        return {str(index): expect_layer(network, layer, inputs, weights[index], self.profile)}
