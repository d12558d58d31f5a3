"""An ONNX graph in real 16-bit arithmetic: torch computes, and ONNX's own evaluator moves data."""

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from onnx.reference import ReferenceEvaluator


def _reduction(function):
    def reduce(x, given=None, *, axes=None, keepdims=1):
        return function(x, axes if given is None else given.tolist(), keepdim=bool(keepdims))

    return reduce


def _conv(x, weights, bias=None, *, strides=1, dilations=1, group=1, pads=(0, 0), **_):
    convolve = F.conv1d if x.ndim == 3 else F.conv2d
    return convolve(x, weights, bias, strides, pads[: x.ndim - 2], dilations, group)


def _gemm(a, b, c, *, transB=0, **_):
    return F.linear(a, b if transB else b.T, c)


def _layer_norm(x, scale, bias=None, *, epsilon=1e-5, **_):
    return F.layer_norm(x, scale.shape, scale, bias, epsilon)


def _batch_norm(x, scale, bias, mean, variance, *, epsilon=1e-5, **_):
    return F.batch_norm(x, mean, variance, scale, bias, eps=epsilon)


def _max_pool(x, *, kernel_shape, strides, pads=(0, 0), **_):
    return F.max_pool2d(x, kernel_shape, strides, pads[:2])


ARITHMETIC = {
    **{name: getattr(torch, name.lower()) for name in ("Add", "Sub", "Mul", "Div", "Pow", "Neg")},
    "MatMul": lambda a, b: a.contiguous() @ b.mT.contiguous().mT,  # the one layout that is quick in 16 bits
    **{name: getattr(torch, name.lower()) for name in ("Exp", "Sqrt", "Erf", "Tanh", "Sigmoid", "Relu")},
    "Conv": _conv,
    "Gemm": _gemm,
    "LayerNormalization": _layer_norm,
    "BatchNormalization": _batch_norm,
    "MaxPool": _max_pool,
    "GlobalAveragePool": lambda x: F.adaptive_avg_pool2d(x, 1),
    "Softmax": lambda x, axis=-1: torch.softmax(x, axis),
    "Gelu": lambda x, approximate=b"none": F.gelu(x, approximate=approximate.decode()),
    "LeakyRelu": lambda x, alpha=0.01: F.leaky_relu(x, alpha),
    "ReduceMean": lambda *inputs, noop_with_empty_axes=0, **rest: _reduction(torch.mean)(*inputs, **rest),
    "ReduceSum": _reduction(torch.sum),
}


def real_run(model, inputs, kept=(), dtype=torch.float16):
    """The outputs, with every node in `dtype` but those `kept`. A Constant is a weight of its readers."""
    values = {one.name: onnx.numpy_helper.to_array(one) for one in model.graph.initializer} | dict(inputs)
    for node in model.graph.node:
        own = torch.float32 if node.name in kept or node.op_type == "Constant" else dtype
        given = [_typed(values[name], own) if name else None for name in node.input]
        if node.op_type in ARITHMETIC and given[0].is_floating_point():
            attributes = {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}
            made = [ARITHMETIC[node.op_type](*given, **attributes)]
        else:
            feeds = {name: _array(x) for name, x in zip(node.input, given, strict=True) if name}
            made = [_typed(x, own) for x in _evaluated(node, feeds, model.opset_import)]
        values |= zip(node.output, map(_array, made), strict=False)
    return [values[one.name] for one in model.graph.output]


def real_change(model, inputs, kept=(), dtype=torch.float16):
    """The worst output's RMS change over its RMS; infinite if it is not finite."""
    pairs = zip(
        real_run(model, inputs, dtype=torch.float32), real_run(model, inputs, kept, dtype), strict=True
    )
    changes = [np.linalg.norm(np.float64(y) - x) / np.linalg.norm(np.float64(x)) for x, y in pairs]
    return float(np.nan_to_num(changes, nan=np.inf, posinf=np.inf).max())


def _evaluated(node, feeds, opsets):
    """Only a whole model makes the evaluator heed the opset."""
    inputs, outputs = (map(onnx.helper.make_empty_tensor_value_info, names) for names in (feeds, node.output))
    graph = onnx.helper.make_graph([node], "", list(inputs), list(outputs))
    return ReferenceEvaluator(onnx.helper.make_model(graph, opset_imports=opsets)).run(None, feeds)


def _typed(array, dtype):
    tensor = torch.from_numpy(np.array(array))
    return tensor.to(dtype) if tensor.is_floating_point() else tensor


def _array(tensor):
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy()
