"""What a mistake is, and how one is entered into the catalogue.

An entry is a function named after the mistake. Its docstring's first paragraph says what the port does,
and its second how to mend it. It returns None where the mistake changes nothing.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, TypeVar

from conformance.arrays import Outputs
from conformance.bounds import FLOAT32, Expected, Profile
from conformance.bounds.expected import with_typical
from conformance.graph.nodes import as_graph
from conformance.spec import OPS, Call
from conformance.spec.registry import import_from_frameworks

Result = Any  # whatever the op's reference may return, or None
Change = TypeVar("Change", bound=Callable[..., Any])


Right = Callable[..., Result]  # the op's reference on the call's arguments, with those named replaced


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
        result = self.applied(call.op.apply, call.arguments(profile), call, profile, own)
        named = {} if result is None else call.named(result)
        return {name: call.expected_of(output) for name, output in named.items()}

    def applied(
        self,
        reference: Callable[[dict[str, Any]], Result],
        arguments: dict[str, Any],
        call: Call,
        profile: Profile,
        own: Outputs | None,
    ) -> Result:
        def right(**changes: Any) -> Result:
            return reference(arguments | changes)

        others = {"right": right, "arguments": arguments, "call": call, "profile": profile, "own": own}
        offered = arguments | others
        return self.change(**{name: offered[name] for name in self._wanted if name in offered})

    def run(self, call: Call) -> Outputs | None:
        predicted = self.predict(call)
        return {name: output.rounded() for name, output in predicted.items()} if predicted else None


class Guess(Mistake):
    """A mistake that no catalogue lists. Its name completes "computes as if"."""

    @classmethod
    def of(cls, op: str, text: str, change: Callable[..., Any]) -> "Guess":
        return cls(text, (op,), "", "", change)


@dataclass(frozen=True, eq=False)
class Both(Mistake):
    """Two mistakes in one output."""

    parts: tuple[Mistake, Mistake]

    @classmethod
    def of(cls, outer: Mistake, inner: Mistake) -> "Both":
        def change(arguments: dict[str, Any], call: Call, profile: Profile, own: Outputs | None) -> Result:
            def mistaken(changed: dict[str, Any]) -> Result:
                result = inner.applied(call.op.apply, changed, call, profile, own)
                return call.op.apply(changed) if result is None else result

            result = outer.applied(mistaken, arguments, call, profile, own)
            return inner.applied(call.op.apply, arguments, call, profile, own) if result is None else result

        return cls(f"{outer.name} and {inner.name}", outer.ops, "", "", change, (outer, inner))


@dataclass(frozen=True)
class Family:
    """Mistakes that differ in one number. `change` takes that first, and then what a mistake takes."""

    ops: tuple[str, ...]
    text: str  # with a place for the number
    right_value: float
    change: Callable[..., Any]
    steps: Sequence[float] = ()  # the values to try, where the result jumps and so cannot be solved for

    def at(self, value: float) -> Guess:
        return Guess(self.text.format(f"{value:.7g}"), self.ops, "", "", partial(self.change, value))


class Misreading(Entry):
    """A change to the reading of a network's files. From a graph, it gives the one that the port has."""

    def run(self, call: Call) -> Outputs | None:
        """Raises InputError where a port with this mistake refuses the files."""
        misread = self.change(as_graph(call))
        return misread and dict(misread.reference_outputs())


Suspect = Mistake | Misreading

ENTRIES: dict[str, Suspect] = {}
VARIANTS: list[Mistake] = []  # what another upstream program does by right: a suspect, but no mistake
FAMILIES: list[Family] = []


def catalogue() -> Mapping[str, Suspect]:
    OPS.loaded()
    import_from_frameworks("mistakes")
    return ENTRIES


@cache
def suspects_for(op: str | None) -> tuple[Suspect, ...]:
    """The mistakes in an op, or with None those in reading a network."""
    every = (*catalogue().values(), *VARIANTS)
    return tuple(
        one
        for one in every
        if (isinstance(one, Mistake) and op in one.ops) or (isinstance(one, Misreading) and not op)
    )


def mistake(*ops: str) -> Callable[[Change], Change]:
    """Enter a function that takes, by name, any of the op's arguments, `right`, `call` and `profile`.

    Tensors arrive as they do at the reference, and `*sources` as the tuple `sources`. Give a default to an
    argument that one of the ops lacks. Where an op draws at random, `own` gives the port's outputs, if any.
    """
    return lambda change: enter(Mistake, ops, change)


def fitted(
    *ops: str, text: str, right_value: float = 0, steps: Sequence[float] = ()
) -> Callable[[Change], Change]:
    """Enter a family whose number the op's signature and formula do not show by themselves."""

    def entered(change: Change) -> Change:
        FAMILIES.append(Family(ops, text, right_value, change, steps))
        return change

    return entered


def enter(kind: type[Mistake | Misreading], ops: tuple[str, ...], change: Change) -> Change:
    does, _, fix = (" ".join(part.split()) for part in (change.__doc__ or "").partition("\n\n"))
    name = change.__name__.replace("_", "-")
    assert name not in ENTRIES, name
    ENTRIES[name] = kind(name, ops, does, fix, change)
    return change
