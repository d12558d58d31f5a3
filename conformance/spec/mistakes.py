"""What a mistake is, and how one is entered into the catalogue.

An entry is a function named after the mistake. Its docstring's first paragraph says what the port does,
and its second how to mend it. It returns None where the mistake changes nothing.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol, TypeVar

from conformance.arrays import Outputs
from conformance.bounds import FLOAT32, Expected, Profile
from conformance.bounds.expected import with_typical
from conformance.frameworks.darknet import Network
from conformance.frameworks.darknet.ops.network import NETWORK
from conformance.frameworks.darknet.graph import Weights, check_runnable, reference_outputs
from conformance.frameworks.darknet.ops.network import read_files
from conformance.spec import Call

Result = Any  # whatever the op's reference may return, or None
Change = TypeVar("Change", bound=Callable[..., Any])


class Right(Protocol):
    def __call__(self, **changes: Any) -> Result:
        """The op's reference on the call's arguments, with those named here replaced."""


class Files(NamedTuple):
    cfg: str
    weights: bytes


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    ops: tuple[str, ...]
    does: str
    fix: str
    change: Callable[..., Any]


class Mistake(Entry):
    """A change to an op. It computes with bounds, so it says what any port with the mistake may return."""

    @cached_property
    def _wanted(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.change).parameters

    def predict(
        self, call: Call, profile: Profile = FLOAT32, own: Outputs | None = None
    ) -> dict[str, Expected] | None:
        return with_typical(partial(self._predict, call, own), call.arithmetic(profile)) or None

    def _predict(self, call: Call, own: Outputs | None, profile: Profile) -> dict[str, Expected]:
        arguments = call.arguments(profile)

        def right(**changes: Any) -> Result:
            return call.op.apply(arguments | changes)

        offered = arguments | {"right": right, "call": call, "profile": profile, "own": own}
        result = self.change(**{name: offered[name] for name in self._wanted if name in offered})
        named = {} if result is None else call.named(result)
        return {name: call.expected_of(output) for name, output in named.items()}

    def run(self, call: Call) -> Outputs | None:
        predicted = self.predict(call)
        return {name: output.rounded() for name, output in predicted.items()} if predicted else None


class Misreading(Entry):
    """A change to the reading of a cfg or weights file: it gives the files that the port takes them for."""

    def read(self, network: Network, weights: bytes) -> tuple[Network, Weights] | None:
        """Raises InputError where a port with this mistake refuses the files."""
        files = Files(network.text, weights)
        misread = self.change(files, network)
        if misread is None or misread == files:
            return None
        other, tensors = read_files(misread.cfg.encode(), misread.weights, network.dialect)
        check_runnable(other, 1)
        return other, tensors

    def run(self, call: Call) -> Outputs | None:
        x, cfg, weights = call.inputs
        misread = self.read(read_files(cfg.tobytes(), weights.tobytes(), call.dialect)[0], weights.tobytes())
        return misread and {str(layer.index): output for layer, output in reference_outputs(*misread, x)}


CATALOGUE: dict[str, Mistake | Misreading] = {}


def mistake(*ops: str) -> Callable[[Change], Change]:
    """Enter a function that takes, by name, any of the op's arguments, `right`, `call` and `profile`.

    Tensors arrive as they do at the reference, and `*sources` as the tuple `sources`. Give a default to an
    argument that one of the ops lacks. Where an op draws at random, `own` gives the port's outputs, if any.
    """
    return lambda change: _enter(Mistake, ops, change)


def misreading(change: Callable[[Files, Network], Files | None]) -> Callable[[Files, Network], Files | None]:
    return _enter(Misreading, (NETWORK,), change)


def _enter(kind: type[Mistake | Misreading], ops: tuple[str, ...], change: Change) -> Change:
    does, _, fix = (" ".join(part.split()) for part in (change.__doc__ or "").partition("\n\n"))
    name = change.__name__.replace("_", "-")
    assert name not in CATALOGUE, name
    CATALOGUE[name] = kind(name, ops, does, fix, change)
    return change
