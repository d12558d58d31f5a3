"""One operator on its inputs: from what they are to what its reference takes, and back."""

import math
import typing
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded, Expected, OneOf, Profile
from conformance.bounds.blocks import BLOCK_ELEMENTS
from conformance.bounds.profile import FORMATS
from conformance.frameworks.onnx.operators.casts import truncated
from conformance.frameworks.onnx.operators.definition import Operator, Site, Tensor, checked
from conformance.frameworks.onnx.types import is_float, working_type
from conformance.graph.nodes import NoReference
from conformance.graph.values import is_exact
from conformance.wording import quote

Value = Tensor | list[Tensor]  # a list is a sequence
_EXACT, _AS_GIVEN = (Array, Array | None), (Tensor, Tensor | None, list[Tensor])
_WHOLE_DOUBLES = 2**53


def applied(
    operator: Operator,
    inputs: Sequence[Value | None],
    attributes: Mapping[str, Any],
    site: Site,
    base: Profile,
) -> list[Expected | list[Tensor]]:
    """`base` is the port's profile, which each output's type modifies."""
    named = [one for one in operator.parameters.values() if one.kind is one.POSITIONAL_OR_KEYWORD]
    rest = [one for one in operator.parameters.values() if one.kind is one.VAR_POSITIONAL] * len(inputs)
    keywords = dict(_keywords(operator, attributes, site))
    if len(inputs) > len(named) + len(rest):
        raise NoReference(f"it has no reference with {len(inputs)} inputs")

    def call(values: Sequence[Any]) -> Any:
        pairs = zip(values, [*named, *rest], site.inputs, strict=False)
        return operator.reference(
            *(
                _prepared(x, Array if operator.exact else one.annotation, dtype, site)
                for x, one, dtype in pairs
            ),
            **keywords,
        )

    returned = _by_blocks(call, inputs) if operator.elementwise and not base.probe else call(inputs)
    results = returned if isinstance(returned, tuple | list) else [returned]
    if len(results) < len(site.outputs):
        raise NoReference(f"it has no reference with {len(site.outputs)} outputs")
    expected = [
        one if isinstance(one, list) else _expected(one, dtype, base)
        for one, dtype in zip(results, site.outputs, strict=False)
    ]
    return expected if operator.moves else [_open_where_lost(one, inputs) for one in expected]  # type: ignore[arg-type]


def _keywords(operator: Operator, attributes: Mapping[str, Any], site: Site) -> Iterator[tuple[str, Any]]:
    """An attribute of an older opset may be an input of a later one."""
    takes_any = any(one.kind is one.VAR_KEYWORD for one in operator.parameters.values())
    for name, value in attributes.items():
        if not (parameter := operator.parameters.get(name)) and not takes_any:
            raise NoReference(f"it has no reference with the attribute {quote(name)}")
        kind = parameter.annotation if parameter else None
        if typing.get_origin(kind) is typing.Literal and value not in typing.get_args(kind):
            raise NoReference(f"it has no reference with {name}={quote(str(value))}")
        if parameter and parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            value = np.asarray(value, np.int64 if value == () else None)
        yield name, value
    if "site" in operator.parameters:
        yield "site", site


def _prepared(value: Any, kind: Any, dtype: np.dtype[Any] | None, site: Site) -> Any:
    if value is None or isinstance(value, list):
        return value
    is_whole = dtype is not None and not is_float(dtype)
    if isinstance(value, Bounded):
        if kind in _EXACT and is_whole and not value.is_exact:
            raise NoReference("it reads whole numbers that a rounding decides")
        if kind in _EXACT or (kind in _AS_GIVEN and is_whole and value.is_exact):
            return value.value.astype(np.float32 if dtype is None else working_type(dtype))
        return replace(value, profile=site.profile)
    if kind in _EXACT or (kind in _AS_GIVEN and (is_whole or not _is_narrower(site.profile, value.dtype))):
        return value
    # Whole numbers are not rounded to the type that the node's floats have.
    return replace(
        Bounded.of(value, site.profile.for_doubles() if is_whole else site.profile), profile=site.profile
    )


def _is_narrower(profile: Profile, dtype: np.dtype[Any]) -> bool:
    """As in a float32 graph that is declared to run in float16."""
    return dtype == np.float32 and profile.is_narrow


def _by_blocks(call: typing.Callable[[Sequence[Any]], Bounded], inputs: Sequence[Any]) -> Bounded:
    """So that the temporaries stay in cache."""
    shape = checked(np.broadcast_shapes(*(one.shape for one in inputs)))
    if math.prod(shape) <= BLOCK_ELEMENTS:
        return call(inputs)
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= BLOCK_ELEMENTS)
    step = BLOCK_ELEMENTS // math.prod(shape[axis + 1 :])
    operands = [one.reshape(*[1] * (len(shape) - len(one.shape)), *one.shape) for one in inputs]
    value, radius, magnitude = (np.empty(shape) for _ in range(3))
    grain, terms = np.inf, 1
    for *outer, start in np.ndindex(*shape[:axis], -(-shape[axis] // step)):
        block = (*(slice(index, index + 1) for index in outer), slice(start * step, (start + 1) * step))
        part = call([one[_within(block, one.shape)] for one in operands])
        value[block], radius[block], magnitude[block] = part.value, part.radius, part.magnitude
        grain, terms = min(grain, part.grain), max(terms, part.terms)
    return Bounded(value, radius, magnitude, part.profile, grain, terms)


def _within(block: tuple[slice, ...], shape: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(part if size > 1 else slice(None) for part, size in zip(block, shape, strict=False))


def _expected(result: Any, dtype: np.dtype[Any] | None, base: Profile) -> Expected:
    if isinstance(result, np.ndarray | np.generic):
        return _exactly(np.asarray(result), dtype, base)
    if dtype is None:  # as of a sequence's element
        dtype = type_of(result)
    if isinstance(result, Bounded) and dtype.kind in "iu" and not (result.is_exact and result.grain >= 1):
        result = truncated(result, dtype)
    found = Expected.of(result, working_type(dtype))
    whole = found.moved(lambda array: np.broadcast_to(array, np.shape(found.value)))
    return replace(whole, dtype=working_type(dtype), locations=found.locations)


def type_of(value: Tensor) -> np.dtype[Any]:
    if isinstance(value, Bounded):
        return np.dtype(next(name for name, form in FORMATS.items() if form == value.profile.storage))
    return value.dtype


def _exactly(array: Array, dtype: np.dtype[Any] | None, base: Profile) -> Expected:
    array = array if dtype is None else array.astype(working_type(dtype), copy=False)
    profile = base.for_type(array.dtype)
    if array.dtype.kind in "Oc":
        raise NoReference("it has no reference for strings or complex numbers")
    if _is_narrower(profile, array.dtype):
        return replace(Expected.of(Bounded.of(array, profile), array.dtype), magnitude=None)
    bound = np.broadcast_to(0.0, array.shape)
    if profile.flushes and is_float(array.dtype):
        is_subnormal = (np.abs(array) < profile.storage.min_normal) & (array != 0)
        bound = np.where(is_subnormal, profile.storage.min_normal, 0.0) if is_subnormal.any() else bound
    value = array.astype(np.float64, order="C")
    if array.dtype.kind in "iu" and np.abs(value).max(initial=0) > _WHOLE_DOUBLES:
        # The ends of the range only stand for the ends of an axis, and come back as they were.
        is_rounded = (np.abs(value) > _WHOLE_DOUBLES) & (np.abs(value) < 2.0**63)
        bound = np.where(is_rounded, np.spacing(np.abs(value)), 0.0)
    return Expected(value, bound, array.dtype, profile=profile)


def _open_where_lost(expected: Expected, inputs: Sequence[Any]) -> Expected:
    """ONNX does not say what most operators make of a NaN or of ∞ − ∞, and runtimes differ."""
    if not np.isnan(expected.value.max(initial=0)):
        return expected
    values = (one.value if isinstance(one, Bounded) else one for one in inputs if one is not None)
    if all(np.isfinite(one).all() for one in values):
        return expected
    return replace(expected, bound=np.where(np.isnan(expected.value), np.inf, expected.bound))


def as_input(expected: Expected | list[Tensor]) -> Value:
    """An output as the next node reads it: anywhere within its bound."""
    if isinstance(expected, list):
        return expected
    if is_exact(expected):
        return expected.rounded()
    unit = Bounded.of(0.0, expected.profile)
    sides = ((expected.value, expected.bound), *expected.alternatives)
    hull = OneOf(tuple(unit.like(value, bound) for value, bound in sides)).hull()
    return (
        hull
        if expected.magnitude is None
        else replace(hull, magnitude=expected.magnitude, terms=expected.terms)
    )
