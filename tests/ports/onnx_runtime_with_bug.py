"""ONNX Runtime, given another model than the one that it was asked to run."""

import onnx


def run_edited(edit, path, inputs, optimised):
    from conformance.backends.onnxruntime.sessions import new_session

    model = onnx.load(path)
    edit(model.graph, optimised)
    session = new_session(model.SerializeToString(), optimised)
    return dict(zip((one.name for one in session.get_outputs()), session.run(None, inputs), strict=True))


def set_attribute(node, name, value):
    kept = [one for one in node.attribute if one.name != name]
    del node.attribute[:]
    node.attribute.extend([*kept, onnx.helper.make_attribute(name, value)])


def fused(graph, first, second):
    """The nodes of type `second` that read one of type `first`, whose output nobody asks for."""
    hidden = {node.output[0] for node in graph.node if node.op_type == first}
    hidden -= {one.name for one in graph.output}
    return [node for node in graph.node if node.op_type == second and node.input[0] in hidden]
