"""A model that is stamped with a newer opset or IR version than its runtime takes."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from conformance.frameworks.onnx.messages import GraphProto, ModelProto, NodeProto
from conformance.frameworks.onnx.model import Model
from conformance.frameworks.onnx.structure import STANDARD, with_nested
from conformance.frameworks.onnx.wire import write_model

_OLDEST_IR, _OLDEST_OPSET = 9, 20  # that runtimes are taken to have
_NEWEST = 64  # no release is near it


def restamped(model: Model, loads: Callable[[Path], bool], scratch: Path) -> Model | None:
    """With the newest stamps that a runtime takes, if those are older and every node means the same there."""

    def takes(ir_version: int, opset: int) -> bool:
        graph = GraphProto(name="probe", node=[NodeProto(op_type="Relu", input=["x"], output=["y"])])
        for value in (graph.input.add(name="x"), graph.output.add(name="y")):
            value.type.tensor_type.elem_type = 1
            value.type.tensor_type.shape.dim.add(dim_value=1)
        write_model(scratch / "probe.onnx", _header(ir_version, {"": opset}), graph, [])
        return loads(scratch / "probe.onnx")

    def newest(own: int, oldest: int, is_taken: Callable[[int], bool]) -> int:
        return next(filter(is_taken, range(min(own, _NEWEST), oldest, -1)), min(own, oldest))

    ir_version = newest(model.header.ir_version, _OLDEST_IR, lambda one: takes(one, _OLDEST_OPSET))
    opset = newest(model.opset, _OLDEST_OPSET, lambda one: takes(_OLDEST_IR, one))
    nodes = list(with_nested(model.nodes))
    used = {node.domain for node in nodes} - set(STANDARD)
    opsets = {"": opset} | {
        one.domain: one.version for one in model.header.opset_import if one.domain in used
    }
    is_same = (ir_version, opset) == (model.header.ir_version, model.opset)
    if is_same or (opset != model.opset and not _means_the_same(model, nodes, opset)):
        return None
    header = _header(ir_version, opsets)
    header.producer_name = model.header.producer_name
    return replace(model, header=header)


def _header(ir_version: int, opsets: dict[str, int]) -> ModelProto:
    header = ModelProto(ir_version=ir_version)
    for domain, version in opsets.items():
        header.opset_import.add(domain=domain, version=version)
    return header


def _means_the_same(model: Model, nodes: Sequence[NodeProto], opset: int) -> bool:
    """Later versions of an operator mostly add types and attributes, which the runtime then refuses itself.

    A node differs if it has an input that the older version lacks, relies on a default that has changed, or
    has a formula with a new constant in it.
    """
    import onnx.defs

    if model.opset > onnx.defs.onnx_opset_version():
        return False
    for node in (node for node in nodes if node.domain in STANDARD):
        if not onnx.defs.has(node.op_type, opset):
            return False
        old, new = (onnx.defs.get_schema(node.op_type, one) for one in (opset, model.opset))
        given = {one.name for one in node.attribute}
        pairs = itertools.zip_longest(old.inputs, new.inputs[: len(node.input)])
        if given - old.attributes.keys() or any(newer and not older for older, newer in pairs):
            return False
        has_formula = new.has_function or new.has_context_dependent_function  # type: ignore[attr-defined]
        if has_formula and new.attributes.keys() - old.attributes.keys():
            return False
        for name in old.attributes.keys() & new.attributes.keys():
            # A default is what a node leaves out; a word is also what it spells, as in GridSample's modes.
            was, now = old.attributes[name].default_value, new.attributes[name].default_value
            if was != now and (name not in given or now.s):
                return False
    return True
