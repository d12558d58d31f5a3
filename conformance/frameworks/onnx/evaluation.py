"""The reference for nodes in a row: one operator, a branch, a loop, or the body that defines an operator."""

import itertools
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from conformance.bounds import Bounded, Expected, Profile
from conformance.frameworks.onnx.application import Value, applied, as_input, type_of
from conformance.frameworks.onnx.bodies import body_of
from conformance.frameworks.onnx.messages import AttributeProto, GraphProto, NodeProto
from conformance.frameworks.onnx.operators import ON_INTEGERS, OPERATORS
from conformance.frameworks.onnx.operators.definition import Site, Tensor, moved
from conformance.frameworks.onnx.structure import STANDARD, read_by
from conformance.frameworks.onnx.tensors import Stored, dtype_of, number_of
from conformance.frameworks.onnx.types import is_float, types_of, working_type
from conformance.graph.nodes import NoReference

MAX_ITERATIONS = 10_000
Result = Expected | list[Tensor]

# What a reference raises for inputs that its operator does not take, such as a wrong shape from before it.
_MISFITS = (ValueError, IndexError, TypeError, ZeroDivisionError, OverflowError, AttributeError, KeyError)


@dataclass(frozen=True)
class Scope:
    values: Mapping[str, Value]
    types: Mapping[str, int]  # by ONNX's numbers, where they are known
    opset: int
    profile: Profile  # the port's

    def with_values(self, values: Mapping[str, Value], types: Mapping[str, int]) -> "Scope":
        unknown = dict.fromkeys(values, 0)  # an inner name hides an outer one
        return replace(self, values=ChainMap(values, self.values), types=ChainMap(types, unknown, self.types))  # type: ignore[arg-type]

    def number(self, name: str) -> int:
        value = self.values.get(name)
        is_tensor = isinstance(value, np.ndarray | Bounded)
        return self.types.get(name, 0) or (number_of(type_of(value)) if is_tensor else 0)  # type: ignore[arg-type]


def evaluate(nodes: Sequence[NodeProto], outputs: Sequence[str], scope: Scope) -> list[Result]:
    """Bounds are carried from node to node. Raises `NoReference`."""
    values: dict[str, Value] = {}
    types: dict[str, int] = {}
    scope, results = scope.with_values(values, types), dict[str, Result]()
    last_reader = {name: index for index, node in enumerate(nodes) for name in read_by(node)}
    for index, node in enumerate(nodes):
        given = {name: scope.number(name) for name in node.input if name}
        numbers = types_of([node], given, scope.types)
        try:
            made = _one(node, scope, numbers)
        except _MISFITS as error:
            raise NoReference(f"its inputs do not fit {node.op_type}: {error}") from error
        for name, result in zip(node.output, made, strict=False):
            types[name] = numbers.get(name, 0)
            if name in outputs:
                results[name] = result
            if name in last_reader:
                values[name] = as_input(result)
        for name in read_by(node):
            if last_reader[name] == index and name not in outputs:
                values.pop(name, None)
    passed_on = [NodeProto(op_type="Identity", input=[name], output=[name]) for name in outputs]
    return [
        results[name] if name in results else _one(node, scope, {name: scope.number(name)})[0]
        for name, node in zip(outputs, passed_on, strict=True)
    ]


def _one(node: NodeProto, scope: Scope, numbers: Mapping[str, int]) -> list[Result]:
    if node.domain not in STANDARD:
        raise NoReference(f"there is no reference for {node.domain}.{node.op_type}")
    names = list(node.input)
    while names and not names[-1]:
        names.pop()
    inputs = [_in_working_type(scope.values[name]) if name else None for name in names]
    attributes = {one.name: _decoded(one) for one in node.attribute}
    if node.op_type == "If":
        branch = attributes["then_branch" if _decided(inputs[0]) else "else_branch"]
        return _subgraph(branch, [], scope)
    if node.op_type == "Loop":
        return _loop(attributes["body"], inputs, scope)
    if node.op_type not in OPERATORS:
        types = [
            (numbers.get(name, 0), getattr(x, "shape", ())) for name, x in zip(names, inputs, strict=True)
        ]
        body, opset, formals, results = body_of(node, scope.opset, types)
        pairs = [(formal, name) for formal, name in zip(formals, names, strict=False) if name]
        values = {formal: scope.values[name] for formal, name in pairs}
        inner = Scope(values, {formal: numbers[name] for formal, name in pairs}, opset, scope.profile)
        wanted = [result for result, name in zip(results, node.output, strict=False) if name]
        made = iter(evaluate(body, wanted, inner))
        return [next(made) if name else [] for name in node.output]
    before, after = (
        [dtype_of(numbers[name]) if numbers.get(name, 0) > 0 else None for name in part]
        for part in (names, node.output)
    )
    operator = OPERATORS[node.op_type]
    if before and before[0] is not None and not is_float(before[0]):
        is_exact = not any(isinstance(one, Bounded) for one in inputs)
        operator = ON_INTEGERS.get(node.op_type, operator) if is_exact else operator
    site = Site(scope.opset, _arithmetic(node, [*before, *after], scope.profile), before, after)
    if node.op_type == "Identity" and isinstance(inputs[0], list):
        return [inputs[0]]
    return applied(operator, inputs, attributes, site, scope.profile)


def _arithmetic(node: NodeProto, types: Sequence[np.dtype[Any] | None], profile: Profile) -> Profile:
    """That of its first tensor of floats. Whole numbers are worked out in float64, which holds them."""
    # A narrow float that is dequantised is only a code.
    floats = [one for one in types[node.op_type == "DequantizeLinear" :] if one is not None and is_float(one)]
    return profile.for_type(working_type(floats[0])) if floats else profile.for_doubles()


def _in_working_type(value: Value) -> Value:
    return value.astype(working_type(value.dtype), copy=False) if isinstance(value, np.ndarray) else value


def _decoded(attribute: AttributeProto) -> Any:
    match attribute.type:
        case AttributeProto.FLOAT:
            return attribute.f
        case AttributeProto.INT:
            return attribute.i
        case AttributeProto.STRING:
            return attribute.s.decode(errors="replace")
        case AttributeProto.TENSOR:
            return _in_working_type(Stored(attribute.t).read())
        case AttributeProto.GRAPH:
            return attribute.g
    return tuple(attribute.ints or attribute.floats)


def _decided(value: Value | None) -> Any:
    if not isinstance(value, np.ndarray):
        raise NoReference("a rounding decides which way it goes")
    return value.item()


def _subgraph(graph: GraphProto, inputs: Sequence[Value], scope: Scope) -> list[Result]:
    values: dict[str, Value] = {one.name: Stored(one).read() for one in graph.initializer}
    values |= zip((one.name for one in graph.input), inputs, strict=False)
    types = {one.name: one.type.tensor_type.elem_type for one in graph.input}
    return evaluate(graph.node, [one.name for one in graph.output], scope.with_values(values, types))


def _loop(body: GraphProto, inputs: Sequence[Value | None], scope: Scope) -> list[Result]:
    most, condition = [*inputs, None, None][:2]
    state: list[Any] = list(inputs[2:])
    scans: list[list[Any]] = [[] for _ in body.output[1 + len(state) :]]
    goes_on = condition is None or _decided(condition)
    for turn in itertools.count():
        if not goes_on or (most is not None and turn >= _decided(most)):
            break
        if turn == MAX_ITERATIONS:
            raise NoReference(f"it is past the limit of {MAX_ITERATIONS:,} iterations")
        results = _subgraph(body, [np.array(turn, np.int64), np.array(True), *state], scope)
        again, *values = map(as_input, results)
        goes_on, state = condition is None or _decided(again), values[: len(state)]
        for scan, value in zip(scans, values[len(state) :], strict=True):
            scan.append(value)
    final = [*state, *(moved(lambda *arrays: np.stack(arrays), *scan) for scan in scans)]
    names = [one.name for one in body.output[1:]]
    types = {one.name: one.type.tensor_type.elem_type for one in body.output[1:]}
    return evaluate([], names, scope.with_values(dict(zip(names, final, strict=True)), types))
