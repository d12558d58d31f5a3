"""Why a node is wrong: the same node with one attribute or optional input changed reproduces its output."""

import inspect
import typing
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from conformance.arrays import Outputs
from conformance.bounds import Profile
from conformance.bounds.expected import WATCHED, WATCHED_SUMS
from conformance.frameworks.onnx.graph import expected_of
from conformance.frameworks.onnx.messages import AttributeProto, NodeProto
from conformance.frameworks.onnx.model import Model
from conformance.frameworks.onnx.operators import OPERATORS
from conformance.graph import Graph
from conformance.graph.nodes import NoReference
from conformance.graph.values import as_stored, comparable
from conformance.judge.compare import passes
from conformance.judge.results import Row
from conformance.spec import Outcome

_MOST_EXPLAINED = 8  # each suspect costs as much as judging the node
_EPSILONS = (1e-3, 1e-5, 1e-6, 1e-12)
_SWITCHES = {
    *("align_corners", "antialias", "ceil_mode", "count_include_pad", "exclude_outside", "exclusive", "fmod"),
    *("keepdims", "largest", "reverse", "select_last_index", "storage_order", "transA", "transB", "upper"),
}


def with_causes(graph: Graph, outcome: Outcome, profile: Profile, rows: Sequence[Row]) -> list[Row]:
    shown, own = outcome.outputs, outcome.outputs.keys() - outcome.troubles.keys()
    failing = [row.output for row in rows if row.is_failure and row.output in own and not row.cause]
    causes = {name: _cause(graph, shown, profile, name) for name in failing[:_MOST_EXPLAINED]}
    return [
        replace(row, diagnosis=f"matches {cause}", cause=cause) if (cause := causes.get(row.output)) else row
        for row in rows
    ]


def _cause(graph: Graph, shown: Outputs, profile: Profile, output: str) -> str:
    model: Model = graph.source
    node, proto = graph.producers[output], model.nodes[model.producers[output]]
    values: dict[str, Any] = {name: graph.constants[name] for name in node.inputs if name in graph.constants}
    for name in graph.reads(node):
        if name not in shown and name not in graph.inputs:
            return ""
        stored = shown[name] if name in shown else graph.inputs[name]
        values[name] = as_stored(stored, graph.type_of(name, stored.dtype), profile).value
    for words, variant in _variants(proto):
        try:
            expected = expected_of(model, [variant], [output], values, profile)[output]
        except NoReference:
            continue
        if passes(
            *comparable(
                shown[output],
                expected.dtype,
                replace(expected, watched=WATCHED_SUMS if node.own and node.own.sums else WATCHED),
            )
        ):
            return f"{proto.op_type} {words}"
    return ""


def _variants(node: NodeProto) -> Iterator[tuple[str, NodeProto]]:
    if node.op_type not in OPERATORS:
        return
    parameters = OPERATORS[node.op_type].parameters
    for one in node.attribute:
        yield f"without its attribute {one.name}", _with(node, one.name, None)
    for name, parameter in parameters.items():
        for value in _other_values(parameter):
            yield f"with {name}={value}", _with(node, name, value)
    for index, (name, parameter) in enumerate(list(parameters.items())[: len(node.input)]):
        if parameter.default is None and node.input[index]:
            variant = _with(node, "", None)
            variant.input[index] = ""
            yield f"without its input {name}", variant


def _other_values(parameter: inspect.Parameter) -> Sequence[Any]:
    if typing.get_origin(parameter.annotation) is typing.Literal:
        return typing.get_args(parameter.annotation)
    if parameter.name in _SWITCHES:
        return (1 - parameter.default,)
    return {"epsilon": _EPSILONS, "cubic_coeff_a": (-0.5,)}.get(parameter.name, ())


def _with(node: NodeProto, name: str, value: Any) -> NodeProto:
    kept = [one for one in node.attribute if one.name != name]
    if isinstance(value, str):
        kept.append(AttributeProto(name=name, type="STRING", s=value.encode()))
    elif isinstance(value, float):
        kept.append(AttributeProto(name=name, type="FLOAT", f=value))
    elif value is not None:
        kept.append(AttributeProto(name=name, type="INT", i=value))
    return NodeProto(
        op_type=node.op_type, domain=node.domain, input=node.input, output=node.output, attribute=kept
    )
