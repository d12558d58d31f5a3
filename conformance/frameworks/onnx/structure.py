"""What a graph's nodes read, the order that they run in, and its functions written out."""

import graphlib
import heapq
from collections.abc import Collection, Iterable, Iterator, Sequence

from conformance.frameworks.onnx.messages import GraphProto, ModelProto, NodeProto, TensorProto
from conformance.wording import listed, quote

MAX_NODES = 100_000
_MAX_CALL_DEPTH = 100
STANDARD = ("", "ai.onnx")  # domains


def name_of(node: NodeProto) -> str:
    """A node need not have a name, but its outputs do."""
    return node.name or next(filter(None, node.output), node.op_type)


def is_operator(node: NodeProto, *names: str) -> bool:
    return node.op_type in names and node.domain in STANDARD


def subgraphs_of(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def outer_nodes(model: ModelProto) -> list[NodeProto]:
    return [*model.graph.node, *(node for function in model.functions for node in function.node)]


def with_nested(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for graph in subgraphs_of(node):
            yield from with_nested(graph.node)


def tensors_within(nodes: Iterable[NodeProto]) -> Iterator[TensorProto]:
    """Those in attributes and subgraphs."""
    for node in with_nested(nodes):
        sparse = []
        for one in node.attribute:
            yield from [one.t] if one.HasField("t") else one.tensors
            sparse += [one.sparse_tensor] if one.HasField("sparse_tensor") else list(one.sparse_tensors)
        for graph in subgraphs_of(node):
            yield from graph.initializer
            sparse += graph.sparse_initializer
        yield from (part for one in sparse for part in (one.values, one.indices))


def captured_by(node: NodeProto) -> list[str]:
    """What its subgraphs read of the graph around them."""
    names = []
    for graph in subgraphs_of(node):
        own = {one.name for one in graph.input} | {one.name for one in graph.initializer}
        own |= {name for inner in graph.node for name in inner.output}
        read = [
            *(name for inner in graph.node for name in read_by(inner)),
            *(one.name for one in graph.output),
        ]
        names += [name for name in read if name not in own]
    return list(dict.fromkeys(names))


def read_by(node: NodeProto) -> list[str]:
    return list(dict.fromkeys(filter(None, [*node.input, *captured_by(node)])))


def in_order(nodes: Sequence[NodeProto], given: Collection[str]) -> list[NodeProto]:
    """Each after those that it reads, and otherwise as in the file. Raises ValueError if none can be."""
    makers: dict[str, int] = {}
    for index, node in enumerate(nodes):
        for name in filter(None, node.output):
            if name in makers or name in given:
                raise ValueError(f"the tensor {quote(name)} is defined twice")
            makers[name] = index
    sorter: graphlib.TopologicalSorter[int] = graphlib.TopologicalSorter()
    for index, node in enumerate(nodes):
        read = [name for name in read_by(node) if name not in given]
        if unknown := [name for name in read if name not in makers]:
            raise ValueError(f"node {quote(name_of(node))} reads {quote(unknown[0])}, which nothing defines")
        sorter.add(index, *(makers[name] for name in read))
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        names = [quote(name_of(nodes[index])) for index in error.args[1][1:]]
        raise ValueError(f"its graph has a cycle, through {listed(names, 4)}") from None
    ordered, ready = [], list[int]()
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready, index)
        ordered.append(nodes[index := heapq.heappop(ready)])
        sorter.done(index)
    return ordered


def without_functions(model: ModelProto) -> ModelProto:
    """Each call of the model's own functions becomes their nodes. Raises ValueError past the limits."""
    bodies = {(one.domain, one.name, one.overload): one.node for one in model.functions}
    sizes: dict[tuple[str, str, str], int] = {}

    def size_of(nodes: Iterable[NodeProto], callers: tuple[tuple[str, str, str], ...]) -> int:
        keys = [(node.domain, node.op_type, node.overload) for node in with_nested(nodes)]
        for key in bodies.keys() & keys:
            if key in callers:
                raise ValueError(f"its functions have a cycle, through {quote(key[1])}")
            if len(callers) == _MAX_CALL_DEPTH:
                raise ValueError(f"its functions are nested past the limit of {_MAX_CALL_DEPTH}")
            if key not in sizes:
                sizes[key] = max(size_of(bodies[key], (*callers, key)), 1)
        return sum(sizes.get(key, 1) for key in keys)

    if size_of(model.graph.node, ()) > MAX_NODES:
        raise ValueError(f"it is past the limit of {MAX_NODES:,} nodes")
    if not sizes:
        return model
    import onnx.inliner

    try:
        flat = onnx.inliner.inline_local_functions(model)
        # It leaves the functions that are of another opset than the model, unless asked to convert them.
        flat = onnx.inliner.inline_local_functions(flat, convert_version=True) if flat.functions else flat
    except Exception as error:  # its C++ raises many kinds
        raise ValueError(f"its functions cannot be written out: {error}") from error
    known = {one.domain for one in flat.opset_import}
    needed = {one.domain: one for function in model.functions for one in function.opset_import}
    flat.opset_import.extend(one for domain, one in needed.items() if domain not in known)
    return flat
