"""What an op is. Its reference's signature is the one that backends implement.

Positional parameters are the input tensors. Keyword parameters are options, or optional tensors that
default to None. A tensor annotated `Bounded` arrives as one; a tensor annotated `Array` arrives as it is.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from msgspec import Meta

from conformance.arrays import Array, Outputs
from conformance.bounds import Bounded, Expected, Profile

if TYPE_CHECKING:
    from conformance.spec.call import Call

Size = Annotated[int, Meta(ge=1, le=1 << 24)]
Count = Annotated[int, Meta(ge=0, le=1 << 24)]
Shape = Annotated[tuple[Count, ...], Meta(max_length=8)]
Nchw = tuple[Size, Size, Size, Size]

Reference = TypeVar("Reference", bound=Callable[..., Any])
_TENSOR_TYPES = (Bounded, Bounded | None, Array, Array | None)


@dataclass(frozen=True)
class _Derived:
    rule: Callable[..., Any]
    text: str

    def __repr__(self) -> str:
        return self.text


def derived(text: str, rule: Callable[..., Any]) -> Any:
    """A default that `rule` computes from the earlier options that it names."""
    return _Derived(rule, text)


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    reference: Callable[..., Any]
    # Makes the tensors of a case, by name. Its keywords are options of the op, or settings for suites alone.
    draw: Callable[..., Mapping[str, Any]]
    # The reference returns these in order; trailing ones may be absent. `None` when it returns a mapping.
    outputs: tuple[str, ...] | None = ("output",)
    # The program whose outputs are this op's goldens.
    source: Literal["darknet", "pytorch"] | None = None
    # For an op that `source` does not cover wholly: the program for a case with these settings, if any.
    source_for: Callable[[Mapping[str, Any]], str | None] | None = None
    # For an op whose right answer depends on the implementation's own earlier outputs or random draws.
    expect_given: Callable[["Call", Profile, Outputs], dict[str, Expected]] | None = None

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.reference, eval_str=True).parameters

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(name for name, spec in self.parameters.items() if spec.kind is not spec.KEYWORD_ONLY)

    @cached_property
    def keywords(self) -> tuple[str, ...]:
        return tuple(name for name in self.parameters if name not in self.inputs)

    @cached_property
    def options(self) -> dict[str, inspect.Parameter]:
        specs = (self.parameters[name] for name in self.keywords)
        return {spec.name: spec for spec in specs if spec.annotation not in _TENSOR_TYPES}

    @cached_property
    def draw_keywords(self) -> dict[str, inspect.Parameter]:
        _, *keywords = inspect.signature(self.draw, eval_str=True).parameters.values()
        return {keyword.name: keyword for keyword in keywords}

    @property
    def signature(self) -> str:
        plain = (spec.replace(annotation=spec.empty) for spec in self.parameters.values())
        return f"{self.name}{inspect.Signature(list(plain))}"

    @property
    def returns(self) -> str:
        return ", ".join(self.outputs or ["a sequence of arrays"])

    @cached_property
    def takes_sources(self) -> bool:
        """Whether the number of its inputs varies."""
        return any(spec.kind is spec.VAR_POSITIONAL for spec in self.parameters.values())

    def takes_bounded(self, parameter: str) -> bool:
        return self.parameters[parameter].annotation in (Bounded, Bounded | None)

    def positional(self, tensors: Mapping[str, Any]) -> tuple[Array, ...]:
        """The inputs among `tensors`, in order; a `*sources` parameter is a sequence there."""
        drawn = (tensors[name] for name in self.inputs)
        return tuple(x for entry in drawn for x in (entry if isinstance(entry, list | tuple) else [entry]))

    def apply(self, arguments: Mapping[str, Any]) -> Any:
        keywords = {name: value for name, value in arguments.items() if name not in self.inputs}
        return self.reference(*self.positional(arguments), **keywords)

    def default(self, keyword: str, earlier: Mapping[str, Any]) -> Any:
        default = self.parameters[keyword].default
        if isinstance(default, _Derived):
            return default.rule(*(earlier[name] for name in inspect.signature(default.rule).parameters))
        return default

    def resolve(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every keyword, with the defaults of those left out."""
        resolved: dict[str, Any] = {}
        for keyword in self.keywords:
            resolved[keyword] = given[keyword] if keyword in given else self.default(keyword, resolved)
        return resolved


OPS: dict[str, Op] = {}


def op(**fields: Any) -> Callable[[Reference], Reference]:
    """Register a reference under its own name, with the other `fields` of `Op`."""

    def register(reference: Reference) -> Reference:
        OPS[reference.__name__] = Op(reference.__name__, reference, **fields)
        return reference

    return register
