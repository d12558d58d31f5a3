"""An operator that ONNX itself defines by other operators, such as Attention."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from conformance.frameworks.onnx.messages import NodeProto
from conformance.frameworks.onnx.structure import with_nested
from conformance.graph.nodes import NoReference

Type = tuple[int, tuple[int, ...]]  # of the elements, and the shape


class Body(NamedTuple):
    nodes: Sequence[NodeProto]
    opset: int
    inputs: Sequence[str]
    outputs: Sequence[str]


def body_of(node: NodeProto, opset: int, input_types: Sequence[Type]) -> Body:
    return _body(node.SerializeToString(), opset, tuple(input_types))


@lru_cache(maxsize=64)
def _body(serialized: bytes, opset: int, input_types: tuple[Type, ...]) -> Body:
    import onnx

    node = NodeProto.FromString(serialized)
    lacking = NoReference(f"there is no reference for {node.op_type}")
    if not onnx.defs.has(node.op_type, opset):
        raise lacking
    schema = onnx.defs.get_schema(node.op_type, opset)
    types = [
        onnx.helper.make_tensor_type_proto(*one) if one[0] > 0 else onnx.TypeProto() for one in input_types
    ]
    try:
        if versions := schema.context_dependent_function_opset_versions:  # type: ignore[attr-defined]
            text = schema.get_context_dependent_function_with_opset_version(  # type: ignore[attr-defined]
                min(versions), serialized, [one.SerializeToString() for one in types]
            )
        elif versions := schema.function_opset_versions:  # type: ignore[attr-defined]
            text = schema.get_function_with_opset_version(min(versions))  # type: ignore[attr-defined]
        else:
            raise lacking
    except RuntimeError as error:
        raise lacking from error
    function = onnx.FunctionProto.FromString(text)
    if not function.node:
        raise lacking
    defaults = {name: one.default_value for name, one in schema.attributes.items() if one.default_value.type}
    given = defaults | {one.name: one for one in node.attribute}
    if node.attribute and given.keys() - schema.attributes.keys():
        raise lacking
    for inner in with_nested(function.node):
        for attribute in [one for one in inner.attribute if one.ref_attr_name]:
            name = attribute.name
            if attribute.ref_attr_name in given:
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = name
            else:
                inner.attribute.remove(attribute)
    own = next((one.version for one in function.opset_import if not one.domain), opset)
    return Body(function.node, own, function.input, function.output)
