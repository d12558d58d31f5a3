"""What an operator's reference is: a function of its inputs, with its attributes as keywords.

An input annotated `Array` must be known exactly, and one annotated `Tensor` arrives as an array if it is.
Any other arrives as `Bounded`. An array that is returned is exact. A parameter `site` gets a `Site`.
"""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Bounded, OneOf, Profile
from conformance.bounds.pieces import joined
from conformance.frameworks.onnx.tensors import MAX_ELEMENTS
from conformance.graph.nodes import NoReference

Tensor = Array | Bounded
Ints = Sequence[int]
Reference = TypeVar("Reference", bound=Callable[..., Any])


@dataclass(frozen=True)
class Site:
    """What a node's attributes do not say."""

    opset: int
    profile: Profile  # for the type that it computes in
    inputs: Sequence[np.dtype[Any] | None]
    outputs: Sequence[np.dtype[Any] | None]  # one for each that the node lists

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.outputs[0] is None:
            raise NoReference("the file does not say what type its output has")
        return self.outputs[0]


@dataclass(frozen=True, eq=False)
class Operator:
    reference: Callable[..., Any]
    elementwise: bool = False  # it returns one `Bounded`, and may be applied to a block at a time
    moves: bool = False  # it computes nothing, so no fusion excuses a difference
    exact: bool = False  # it takes arrays alone
    sums: bool = False  # it is a matrix product or a convolution, where a fusion starts

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.reference).parameters


OPERATORS: dict[str, Operator] = {}
ON_INTEGERS: dict[str, Operator] = {}  # where the first input is no float, and every input is exact


def operator(*names: str, **traits: bool) -> Callable[[Reference], Reference]:
    def register(reference: Reference) -> Reference:
        OPERATORS.update(dict.fromkeys(names, Operator(reference, **traits)))
        return reference

    return register


def on_integers(*names: str) -> Callable[[Reference], Reference]:
    def register(reference: Reference) -> Reference:
        ON_INTEGERS.update(dict.fromkeys(names, Operator(reference, exact=True)))
        return reference

    return register


def moved(move: Callable[..., Array], *tensors: Tensor) -> Tensor:
    """Apply a function that only rearranges its arguments' elements, or adds zeros."""
    if not (bounded := [one for one in tensors if isinstance(one, Bounded)]):
        return np.asarray(move(*tensors))
    return joined([bounded[0].lift(one) for one in tensors], lambda arrays: np.asarray(move(*arrays)))


def stepped(step: Callable[[Floats], Array], x: Bounded) -> OneOf:
    """A monotone function with whole results. Where rounding can cross a step, either side is right."""
    nominal = np.asarray(step(x.value), np.float64)
    if x.is_exact:
        return OneOf((x.like(nominal),))
    low, high = (np.asarray(step(x.value + sign * x.doubt), np.float64) for sign in (-1, 1))
    if np.array_equal(low, high, equal_nan=True):
        return OneOf((x.like(nominal),))
    between = np.where(np.abs(high - low) > 1, np.maximum(np.abs(high - nominal), np.abs(low - nominal)), 0.0)
    between = np.where(np.isinf(x.radius), np.inf, between)
    return OneOf((x.like(nominal, between), x.like(np.where(low == nominal, high, low))))


def either(nominal: Array, in_doubt: Array, like: Bounded) -> OneOf:
    """A truth value, which may also be the opposite where it is `in_doubt`."""
    sides = (nominal, nominal ^ in_doubt) if in_doubt.any() else (nominal,)
    return OneOf(tuple(like.like(side) for side in sides))


def checked(shape: Sequence[int]) -> tuple[int, ...]:
    """A shape that other tensors' values decide, before anything of that shape is made."""
    sizes = tuple(map(int, shape))
    if math.prod(sizes) > MAX_ELEMENTS:
        raise NoReference(
            f"its output, of shape {list(sizes)}, is past the limit of {MAX_ELEMENTS:,} elements"
        )
    return sizes
