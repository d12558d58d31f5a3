"""What an op is. Its reference's signature is the one that backends implement.

Positional parameters are the input tensors. Keyword parameters are options, or optional tensors that
default to None. A tensor annotated `Bounded` arrives as one; a tensor annotated `Array` arrives as it is.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar

from msgspec import Meta

from conformance.arrays import Array, Outputs
from conformance.bounds import Bounded, Expected, Profile
from conformance.dialects import DialectName, arithmetic_of
from conformance.errors import InputError
from conformance.spec.design import Design
from conformance.spec.draw import Draw, Pattern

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


def draw_alike(
    draw: Draw, *, shape: Shape, values: Pattern = "normal", needed: Sequence[str], **shapes: Shape | None
) -> dict[str, Array]:
    """Each tensor has `shape`, unless NAME_shape gives it another. An optional one needs that."""
    named = {key.removesuffix("_shape"): own for key, own in shapes.items()}
    kept = {
        name: shape if own is None else own
        for name, own in named.items()
        if own is not None or name in needed
    }
    return {name: draw.values(values, own) for name, own in kept.items()}


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    reference: Callable[..., Any]
    # Makes the tensors of a case, by name. Its keywords are options of the op, or settings for suites alone.
    draw: Callable[..., Mapping[str, Any]] = draw_alike
    # The reference returns these in order; trailing ones may be absent. `None` when it returns a mapping.
    outputs: tuple[str, ...] | None = ("output",)
    # The program whose outputs are this op's goldens.
    source: str | None = None
    # For an op that `source` does not cover wholly: the program for a case with these settings, if any.
    source_for: Callable[[Mapping[str, Any]], str | None] | None = None
    # For an op whose right answer depends on the implementation's own earlier outputs or random draws.
    expect_given: Callable[[Any, Profile, Outputs], dict[str, Expected]] | None = None
    # Whether, with these options, a rounding in the input can change the output by a step.
    jumps: Callable[[Mapping[str, Any]], bool] | None = None
    # For an op that is a whole network: the `Graph` of a call, and by suffix the case that a file makes.
    graph: Callable[[Any], Any] | None = None
    case_files: Mapping[str, Callable[[Path], dict[str, Any]]] = field(default_factory=dict)
    unspecified: str = ""  # where it has no right value, apart from overflow and the like: "where ..."
    has_dialects: bool = False  # its cases may say which dialect to run, and at what size to build it first
    # What it takes from its `dialect`. A port of one dialect also runs the cases of those that give the same.
    variant: Callable[[DialectName], object] = arithmetic_of
    design: Design | None = None  # of its generated cases; without one, it is worked out from its suites
    function_name: str = ""
    # If a call may give options by position, as its framework does: all that it may give so, in order.
    argument_order: tuple[str, ...] = ()
    follows_type: bool = False  # a case with 16-bit tensors is held to that type's profile
    is_slack: bool = False  # its worst case hides mistakes even in float32, so the second test always applies

    @property
    def function(self) -> str:
        """What a backend file calls it."""
        return self.function_name or self.name.replace(".", "_")

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.reference, eval_str=True).parameters

    def check(self) -> None:
        for name, spec in self.parameters.items():
            if name in self.inputs and spec.annotation not in _TENSOR_TYPES:
                raise InputError(
                    f"{self.name}: annotate the tensor `{name}` as Bounded, or put it after a `*`"
                )
            if spec.annotation is spec.empty:
                raise InputError(f"{self.name}: annotate `{name}` with its type, such as float or Bounded")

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
        if self.draw is draw_alike:
            own = (f"{name}_shape" for name in self.parameters if name not in self.options)
            shapes = (keywords[0].replace(name=name, default=None, annotation=Shape | None) for name in own)
            keywords = [*keywords[:2], *shapes]
        return {keyword.name: keyword for keyword in keywords}

    @cached_property
    def setting_types(self) -> dict[str, Any]:
        """All that a case may set."""
        types = {name: keyword.annotation for name, keyword in (self.draw_keywords | self.options).items()}
        return types | ({"dialect": DialectName, "built_for": tuple[Size, Size]} if self.has_dialects else {})

    def drawn(self, draw: Draw, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        keywords = {name: settings.get(name, one.default) for name, one in self.draw_keywords.items()}
        if self.draw is draw_alike:
            keywords["needed"] = [name for name, one in self.parameters.items() if one.default is one.empty]
        return self.draw(draw, **keywords)

    @property
    def signature(self) -> str:
        plain = (spec.replace(annotation=spec.empty) for spec in self.parameters.values())
        written = f"{self.name}{inspect.Signature(list(plain))}"
        is_in_order = self.follows_type and self.argument_order[: len(self.parameters)] == tuple(
            self.parameters
        )
        return written.replace("*, ", "") if is_in_order else written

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
