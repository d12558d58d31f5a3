"""For each of PyTorch's ops that has one, the ONNX node that means the same."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from conformance.arrays import Array
from conformance.frameworks.torch.ops import per_axis
from conformance.frameworks.torch.ops.activations import SELU_ALPHA, SELU_SCALE
from conformance.frameworks.torch.ops.attention import softmax_axis
from conformance.frameworks.torch.ops.pooling import pooling_windows
from conformance.frameworks.torch.ops.resizing import PAD_MODES, pad_widths, resized_plane
from conformance.primitives.pooling import cell_counts

Tensors = Mapping[str, Array | None]  # in the node's order; None leaves one out


@dataclass(frozen=True)
class Node:
    type: str
    inputs: Tensors
    weights: Tensors = field(default_factory=dict)
    attributes: Mapping[str, Any] = field(default_factory=dict)
    opset: int = 22


def _require(holds: object, needs: str) -> None:
    if not holds:
        raise NotImplementedError(f"ONNX's node takes {needs}")


def _window(x: Array, rank: int, stride: Any, padding: Any, dilation: Any = 1) -> dict[str, Any]:
    _require(x.ndim == rank + 2, "a batch")
    gaps = per_axis("dilation", dilation, rank)
    given = {"strides": per_axis("stride", stride, rank), "dilations": gaps if max(gaps) > 1 else None}
    if isinstance(padding, str):
        return given | {"auto_pad": "SAME_UPPER" if padding == "same" else "VALID"}
    return given | {"pads": per_axis("padding", padding, rank) * 2}


def _convolution(
    input: Array, weight: Array, bias: Array | None, groups: int, output_padding: Any = None, **window: Any
) -> Node:
    given = _window(input, weight.ndim - 2, **window) | {"group": groups, "kernel_shape": weight.shape[2:]}
    if output_padding is not None:
        given["output_padding"] = per_axis("output_padding", output_padding, 2)
    kind = "Conv" if output_padding is None else "ConvTranspose"
    return Node(kind, {"input": input}, {"weight": weight, "bias": bias}, given)


def _linear(input: Array, weight: Array, bias: Array | None) -> Node:
    _require(input.ndim == weight.ndim == 2, "two matrices")
    return Node("Gemm", {"input": input}, {"weight": weight, "bias": bias}, {"transB": 1})


def _pool(
    kind: str,
    input: Array,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any = 1,
    return_indices: bool = False,
    **flags: bool,
) -> Node:
    _require(not return_indices, "indices in the whole tensor, not in the plane")
    window = _window(input, 2, stride or kernel_size, padding, dilation)
    kernel = {"kernel_shape": per_axis("kernel_size", kernel_size, 2)}
    return Node(kind, {"input": input}, {}, window | kernel | flags)


def _max_pool(input: Array, **options: Any) -> Node:
    if np.isnan(input).any():
        raise NotImplementedError("ONNX does not say whether a NaN wins its window")
    return _pool("MaxPool", input, **options)


def _average_pool(
    input: Array, ceil_mode: bool, count_include_pad: bool, divisor_override: int | None, **window: Any
) -> Node:
    _require(not divisor_override, "no divisor")
    windows = pooling_windows(input.shape, dilation=1, ceil_mode=ceil_mode, **window)
    # onnx.reference counts what overhangs under `ceil_mode` as padding, and torch never does.
    if count_include_pad and (cell_counts(windows, windows.before) < windows.taps).any():
        if any(windows.before):
            raise NotImplementedError("ONNX does not say whether an average counts cells past the padding")
        count_include_pad = False
    return _pool("AveragePool", input, ceil_mode=ceil_mode, count_include_pad=count_include_pad, **window)


def _global_pool(input: Array, output_size: Any) -> Node:
    _require(input.ndim == 4 and output_size in (1, (1, 1)), "a batch, and an output of one pixel")
    return Node("GlobalAveragePool", {"input": input})


def _resize(input: Array, **options: Any) -> Node:
    mode, is_aligned, antialias = options["mode"], options["align_corners"], options["antialias"]
    _require(mode != "area" and not (antialias and is_aligned), "no such mode")
    given: dict[str, Any] = {
        "coordinate_transformation_mode": "align_corners" if is_aligned else "half_pixel"
    }
    if mode == "nearest":
        given = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    elif mode == "nearest-exact":
        given |= {"mode": "nearest", "nearest_mode": "round_prefer_ceil"}
    else:
        given["mode"] = "cubic" if mode == "bicubic" else "linear"
    if antialias:
        given |= {"antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5}
    plane = resized_plane(input.shape, **options)
    size: dict[str, Array | None] = {"scales": None, "sizes": np.array([*input.shape[:2], *plane], np.int64)}
    if options["scale_factor"] and not (is_aligned or options["recompute_scale_factor"]):
        factors = per_axis("scale_factor", options["scale_factor"], len(plane))
        size = {"scales": np.array([1, 1, *factors], np.float32)}
    return Node("Resize", {"input": input}, {"roi": None, **size}, given)


def _pad(input: Array, pad: Any, mode: Any, value: float | None) -> Node:
    _require(mode == "constant" or min(pad) >= 0, "a negative width to crop by, and does not say when")
    widths = np.array(pad_widths(input.shape, pad, mode, value), np.int64).T.ravel()
    fill = np.array(value, input.dtype) if value else None
    return Node("Pad", {"input": input}, {"pads": widths, "fill": fill}, {"mode": PAD_MODES[mode]})


def _pixel_shuffle(input: Array, upscale_factor: int) -> Node:
    _require(input.ndim == 4, "four axes")
    return Node("DepthToSpace", {"input": input}, {}, {"blocksize": upscale_factor, "mode": "CRD"})


def _affine_grid(theta: Array, size: tuple[int, ...], align_corners: bool | None) -> Node:
    # Its formula divides by a side's length less one.
    _require(not align_corners or min(size[2:]) > 1, "two corners to align")
    given = {"align_corners": bool(align_corners)}
    return Node("AffineGrid", {"theta": theta}, {"size": np.array(size, np.int64)}, given)


def _affine(x: Array, shape: tuple[int, ...], weight: Array | None, bias: Array | None) -> dict[str, Array]:
    return {
        "weight": np.ones(shape, x.dtype) if weight is None else weight,
        "bias": np.zeros(shape, x.dtype) if bias is None else bias,
    }


def _trailing(x: Array, normalized_shape: Any) -> int:
    _require(x.dtype != np.float64, "float32 for its statistics")
    return -np.size(normalized_shape)


def _layer_norm(input: Array, normalized_shape: Any, weight: Any, bias: Any, eps: float) -> Node:
    axis = _trailing(input, normalized_shape)
    weights = {**_affine(input, input.shape[axis:], weight, bias), "bias": bias}
    return Node("LayerNormalization", {"input": input}, weights, {"axis": axis, "epsilon": eps})


def _rms_norm(input: Array, normalized_shape: Any, weight: Any, eps: float | None) -> Node:
    axis = _trailing(input, normalized_shape)
    weights = {"weight": _affine(input, input.shape[axis:], weight, None)["weight"]}
    given = {"axis": axis, "epsilon": 2.0**-23 if eps is None else eps}
    return Node("RMSNormalization", {"input": input}, weights, given, opset=23)


def _group_norm(input: Array, num_groups: int, weight: Any, bias: Any, eps: float) -> Node:
    weights = _affine(input, input.shape[1:2], weight, bias)
    return Node("GroupNormalization", {"input": input}, weights, {"num_groups": num_groups, "epsilon": eps})


def _channel_norm(input: Array, weight: Any, bias: Any, eps: float, **rest: Any) -> Node:
    _require(not rest.get("training"), "running statistics, outside training")
    weights = _affine(input, input.shape[1:2], weight, bias)
    if rest.get("use_input_stats"):
        return Node("InstanceNormalization", {"input": input}, weights, {"epsilon": eps})
    weights |= {name: rest[name] for name in ("running_mean", "running_var")}
    return Node("BatchNormalization", {"input": input}, weights, {"epsilon": eps})


def _softmax(kind: str, input: Array, dim: int | None) -> Node:
    return Node(kind, {"input": input}, {}, {"axis": softmax_axis(input.shape, dim)})


def _attention(
    is_causal: bool, scale: float | None, dropout_p: float, enable_gqa: bool, **given: Any
) -> Node:
    query, key, mask = given["query"], given["key"], given["attn_mask"]
    _require(query.ndim == 4, "a batch and heads")
    _require(query.dtype != np.float64, "the root of its scale in float32")
    if mask is not None:  # as torch's exporter does
        given["attn_mask"] = np.broadcast_to(mask, (*mask.shape[:-2], query.shape[2], key.shape[2])).copy()
    return Node("Attention", given, {}, {"is_causal": is_causal, "scale": scale}, opset=23)


def _activation(kind: str, input: Array, opset: int = 22, **attributes: Any) -> Node:
    return Node(kind, {"input": input}, {}, attributes, opset)


def _clip(input: Array, min_val: float = 0, max_val: float = 6) -> Node:
    limits = {"low": np.array(min_val, input.dtype), "high": np.array(max_val, input.dtype)}
    return Node("Clip", {"input": input}, limits)


def _prelu(input: Array, weight: Array) -> Node:
    return Node("PRelu", {"input": input}, {"weight": weight.reshape(-1, *[1] * (input.ndim - 2))})


def _softplus(input: Array, beta: float, threshold: float) -> Node:
    _require((beta, threshold) == (1, 20) and input.dtype != np.float64, "no `beta` and no `threshold`")
    return _activation("Softplus", input)


def _shrink(is_soft: bool, input: Array, lambd: float) -> Node:
    _require(not np.isnan(input).any(), "NaN to 0")
    return _activation("Shrink", input, lambd=lambd, bias=lambd * is_soft)


def _with_constants(kind: str, input: Array, **attributes: Any) -> Node:
    _require(input.dtype != np.float64, "float32 constants in its definition")
    return _activation(kind, input, **attributes)


_NODES: dict[str, Callable[..., Node]] = {
    **dict.fromkeys(["conv1d", "conv2d", "conv3d", "conv_transpose2d"], _convolution),
    "linear": _linear,
    "matmul": lambda **operands: Node("MatMul", operands),
    "max_pool2d": _max_pool,
    "avg_pool2d": _average_pool,
    "adaptive_avg_pool2d": _global_pool,
    "interpolate": _resize,
    "pad": _pad,
    "pixel_shuffle": _pixel_shuffle,
    "affine_grid": _affine_grid,
    "layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    "group_norm": _group_norm,
    "batch_norm": _channel_norm,
    "instance_norm": _channel_norm,
    "softmax": partial(_softmax, "Softmax"),
    "log_softmax": partial(_softmax, "LogSoftmax"),
    "scaled_dot_product_attention": _attention,
    **{
        kind.lower(): partial(_activation, kind)
        for kind in ("Relu", "Elu", "Celu", "Mish", "Sigmoid", "Tanh", "Softsign")
    },
    "relu6": _clip,
    "hardtanh": _clip,
    "leaky_relu": lambda input, negative_slope: _activation("LeakyRelu", input, alpha=negative_slope),
    "prelu": _prelu,
    "selu": partial(_activation, "Selu", alpha=SELU_ALPHA, gamma=SELU_SCALE),
    "silu": partial(_activation, "Swish", opset=24),
    "softplus": _softplus,
    "hardsigmoid": partial(_activation, "HardSigmoid", alpha=1 / 6),
    "hardswish": partial(_with_constants, "HardSwish"),
    "gelu": partial(_with_constants, "Gelu"),
    "hardshrink": partial(_shrink, False),
    "softshrink": partial(_shrink, True),
}
NODES = {f"torch.{name}": node for name, node in _NODES.items()}
