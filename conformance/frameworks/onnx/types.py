"""The element type of each tensor, which the types of a node's inputs and its attributes decide."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from conformance.bounds.profile import FORMATS
from conformance.frameworks.onnx.messages import NodeProto, TensorProto, ValueInfoProto
from conformance.frameworks.onnx.structure import STANDARD, subgraphs_of

NO_TENSOR = -1  # a sequence, a map or an optional
_FLOAT, _INT64 = TensorProto.FLOAT, TensorProto.INT64

# For each output, the choices in order of precedence: an attribute's name, `@` and an input's index, or a
# type. The last output's holds for any further ones. An operator that is not here keeps the first type.
_RULES = {
    "And Or Xor Not Equal Less Greater LessOrEqual GreaterOrEqual IsNaN IsInf": "BOOL",
    "OptionalHasElement RegexFullMatch": "BOOL",
    "Shape Size ArgMax ArgMin NonZero NonMaxSuppression SequenceLength": "INT64",
    "SequenceConstruct SequenceEmpty SequenceInsert SequenceErase SequenceMap SplitToSequence": "NONE",
    "Optional": "NONE",
    "MatMulInteger ConvInteger": "INT32",
    "TopK MaxPool Unique": "@0, INT64",
    "Cast BitCast": "to",
    "CastLike Where": "@1",
    "Split Attention SoftmaxCrossEntropyLoss LSTM GRU RNN": "@0",
    "OneHot": "@2",
    "QLinearConv QLinearMatMul": "@7",
    "Dropout": "@0, BOOL",
    "QuantizeLinear": "output_dtype @2 UINT8",
    "DequantizeLinear": "output_dtype @1",
    "DynamicQuantizeLinear": "UINT8, FLOAT, UINT8",
    "LayerNormalization": "@0, stash_type FLOAT",
    "BatchNormalization": "@0, @3",
    "RMSNormalization": "@1",
    "Constant": "value",
    "ConstantOfShape": "value FLOAT",
    "EyeLike Bernoulli RandomNormalLike RandomUniformLike": "dtype @0",
    "RandomNormal RandomUniform": "dtype FLOAT",
    "Multinomial": "dtype INT32",
    "BlackmanWindow HammingWindow HannWindow MelWeightMatrix": "output_datatype FLOAT",
    "TfIdfVectorizer": "FLOAT",
    # Only the file can say.
    "If Loop Scan SequenceAt ConcatFromSequence OptionalGetElement StringSplit": "",
    "Pack Unpack DequantizePacked": "",
}
_BY_OPERATOR = {name: rule.split(",") for names, rule in _RULES.items() for name in names.split()}
_LITERALS = {"value_float": _FLOAT, "value_floats": _FLOAT, "value_int": _INT64, "value_ints": _INT64}


def declared_type(value: ValueInfoProto) -> int:
    """0 if it has none."""
    kind = value.type.WhichOneof("value")
    return value.type.tensor_type.elem_type if kind in (None, "tensor_type") else NO_TENSOR


def types_of(
    nodes: Iterable[NodeProto], given: Mapping[str, int], declared: Mapping[str, int]
) -> dict[str, int]:
    """By ONNX's numbers, with 0 where there is no telling. Converters leave stale declarations behind."""
    types = dict(given)
    for node in nodes:
        for index, name in enumerate(node.output):
            types[name] = _by_rule(node, index, types) or declared.get(name) or _in_subgraph(node, index)
    types.pop("", None)
    return types


def _by_rule(node: NodeProto, index: int, types: Mapping[str, int]) -> int:
    if node.domain not in STANDARD:
        return 0
    rules = _BY_OPERATOR.get(node.op_type, ["@0", ""])
    attributes = {one.name: one.t.data_type or one.i for one in node.attribute}
    for name in attributes.keys() & _LITERALS:
        attributes["value"] = _LITERALS[name]
    for choice in rules[min(index, len(rules) - 1)].split():
        if choice.isupper():
            return NO_TENSOR if choice == "NONE" else getattr(TensorProto, choice)
        if attributes.get(choice):
            return attributes[choice]
        if choice[0] == "@" and int(choice[1]) < len(node.input) and (name := node.input[int(choice[1])]):
            return types.get(name, 0)
    return 0


def _in_subgraph(node: NodeProto, index: int) -> int:
    """A loop's body gives its condition first."""
    place = index + (node.op_type == "Loop")
    graphs = [one for one in subgraphs_of(node) if place < len(one.output)]
    return declared_type(graphs[0].output[place]) if graphs and node.op_type in ("If", "Loop", "Scan") else 0


def is_float(dtype: np.dtype[Any]) -> bool:
    return "float" in dtype.name


def working_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """One that NumPy computes in, and that holds every value of a type of under a byte or of 8-bit floats."""
    if dtype.name in FORMATS or dtype.kind in "biuOc":
        return dtype
    return np.dtype(np.float32 if is_float(dtype) else np.int8)


def limits_of(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    import ml_dtypes

    limits = ml_dtypes.finfo(dtype) if is_float(dtype) else ml_dtypes.iinfo(dtype)  # type: ignore[no-untyped-call]
    return float(limits.min), float(limits.max)
