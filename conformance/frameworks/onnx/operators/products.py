"""Matrix products and convolutions, of floats and of quantised integers."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from conformance.arrays import Array
from conformance.bounds import FLOAT32, Bounded, OneOf, matmul
from conformance.bounds.blocks import by_channel_blocks
from conformance.bounds.products import sum_of_products
from conformance.frameworks.onnx.operators.casts import quantized
from conformance.frameworks.onnx.operators.definition import Ints, Site, checked, operator
from conformance.graph.nodes import NoReference
from conformance.primitives.convolution import Convolution, per_channel, transposed_convolution
from conformance.primitives.windows import Windows, same_padding, spans

product = partial(operator, sums=True)
AutoPad = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]
_WHOLE = FLOAT32.for_doubles()  # in which sums of 8-bit products are exact

product("MatMul")(lambda a, b: matmul(a, b))


@product("Gemm")
def gemm(
    a: Bounded,
    b: Bounded,
    c: Bounded | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Bounded:
    total = matmul(
        a.moved(np.matrix_transpose) if transA else a, b.moved(np.matrix_transpose) if transB else b
    )
    total = total * alpha
    return total if c is None or not beta else total + c * beta


@product("Einsum")
def einsum(*operands: Bounded, equation: str) -> Bounded:
    terms, arrow, result = equation.replace(" ", "").partition("->")
    inputs = terms.split(",")
    if not arrow:
        once = sorted(letter for letter in terms if letter.isalpha() and terms.count(letter) == 1)
        result = "..." * ("..." in terms) + "".join(once)
    # One operand at a time, keeping the axes that the result or a later operand has.
    total, held = operands[0].lift(1.0), ""
    for index, (labels, operand) in enumerate(zip(inputs, operands, strict=True)):
        later = "".join([*inputs[index + 1 :], result])
        kept = "".join(dict.fromkeys(one for one in held + labels if one.isalpha() and one in later))
        kept = result if index == len(inputs) - 1 else "..." * ("..." in held + labels) + kept
        sizes = _sizes(held, total.shape) | _sizes(labels, operand.shape)
        count = math.prod(size for letter, size in sizes.items() if letter not in kept)
        checked([size for letter, size in sizes.items() if letter in kept])
        form = partial(np.einsum, f"{held},{labels}->{kept}", optimize=True)
        if index:
            total = sum_of_products(lambda a, b: np.asarray(form(a, b)), total, operand, max(count, 1))  # noqa: B023
        else:
            total = operand.summed(lambda array: np.asarray(form(1.0, array)), count)  # noqa: B023
        held = kept
    return total


def _sizes(labels: str, shape: tuple[int, ...]) -> dict[str, int]:
    first, _, last = labels.partition("...")
    return dict(zip(first, shape, strict=False)) | dict(zip(last[::-1], shape[::-1], strict=False))


def windows_of(
    plane: Ints,
    kernel: Ints,
    auto_pad: AutoPad,
    pads: Ints | None,
    strides: Ints | None,
    dilations: Ints | None,
    ceil_mode: int = 0,
) -> tuple[Windows, tuple[int, ...]]:
    """Also the padding after the input."""
    rank = len(plane)
    layout = tuple(plane), tuple(kernel), tuple(strides or [1] * rank), tuple(dilations or [1] * rank)
    both = tuple(pads if pads and auto_pad == "NOTSET" else [0] * 2 * rank)
    before, after = same_padding(*layout) if auto_pad.startswith("SAME") else (both[:rank], both[rank:])
    if auto_pad == "SAME_LOWER":
        before, after = after, before
    return Windows.padded(*layout, before, after, bool(ceil_mode)), after


@product("Conv")
def conv(
    x: Bounded,
    weights: Bounded,
    bias: Bounded | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints | None = None,
    group: int = 1,
    kernel_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Bounded:
    _require_fit(weights, kernel_shape)
    windows, _ = windows_of(x.shape[2:], weights.shape[2:], auto_pad, pads, strides, dilations)
    return _biased(Convolution(windows, group).convolve(x, weights), bias)


def _require_fit(weights: Bounded, kernel_shape: Ints | None) -> None:
    if kernel_shape and tuple(kernel_shape) != weights.shape[2:]:
        raise ValueError(f"its weights do not have the kernel_shape {list(kernel_shape)}")


def _biased(sums: Bounded, bias: Bounded | None) -> Bounded:
    if bias is None:
        return sums
    return by_channel_blocks(lambda block: sums[:, block] + per_channel(bias[block], sums), sums.shape)


@product("ConvTranspose")
def conv_transpose(
    x: Bounded,
    weights: Bounded,
    bias: Bounded | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints | None = None,
    group: int = 1,
    kernel_shape: Ints | None = None,
    output_padding: Ints | None = None,
    output_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Bounded:
    _require_fit(weights, kernel_shape)
    plane, rank = np.array(x.shape[2:]), len(x.shape) - 2
    steps, gaps = tuple(strides or [1] * rank), tuple(dilations or [1] * rank)
    extra = np.array(output_padding or [0] * rank)
    before, after = np.reshape(pads if pads and auto_pad == "NOTSET" else [0] * 2 * rank, (2, rank))
    if output_shape or auto_pad.startswith("SAME"):
        wanted = output_shape[-rank:] if output_shape else plane * steps
        total = (plane - 1) * steps + spans(weights.shape[2:], gaps) + extra - wanted
        if not output_shape and total.min() < 0:
            raise NoReference("its stride is longer than its kernel, where runtimes read SAME differently")
        before = np.maximum(total // 2 if auto_pad == "SAME_UPPER" else total - total // 2, 0)
        after = total - before
    checked([x.shape[0], weights.shape[1] * group, *(plane * steps)])
    trims = tuple(before.tolist()), tuple((after - extra).tolist())
    return _biased(transposed_convolution(x, weights, steps, gaps, *trims, group), bias)


@operator("Col2Im")
def fold(
    x: Bounded,
    image_shape: Array,
    block_shape: Array,
    *,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Bounded:
    windows, _ = windows_of(
        checked(image_shape.tolist()), block_shape.tolist(), "NOTSET", pads, strides, dilations
    )
    return x.reshape(x.shape[0], -1, *windows.kernel, *windows.counts).summed(windows.fold, windows.overlap)


def _centred(x: Array, zero: Array | None, trailing: int = 0) -> Bounded:
    """`trailing` axes follow the one along which a vector of zero points runs."""
    return Bounded.of(x.astype(np.float64) - (0 if zero is None else _aligned(zero, trailing)), _WHOLE)


def _aligned(parameter: Any, trailing: int) -> Any:
    if math.prod(parameter.shape) == 1:
        return parameter.reshape(1)
    return parameter.reshape(-1, *[1] * trailing) if len(parameter.shape) == 1 else parameter


@product("MatMulInteger")
def integer_matmul(a: Array, b: Array, a_zero: Array | None = None, b_zero: Array | None = None) -> Array:
    return np.asarray(_centred(a, a_zero, 1).value @ _centred(b, b_zero).value).astype(np.int64)


@product("ConvInteger")
def integer_conv(
    x: Array, weights: Array, x_zero: Array | None = None, weights_zero: Array | None = None, **layout: Any
) -> Array:
    sums = conv(_centred(x, x_zero), _centred(weights, weights_zero, weights.ndim - 1), **layout)
    return sums.value.astype(np.int64)


def _requantized(sums: Array, scale: Bounded, y_scale: Bounded, y_zero: Array, site: Site) -> OneOf:
    rough = scale.like(
        sums * scale.value, np.abs(sums) * (scale.radius + scale.magnitude * site.profile.steps(2, 0))
    )
    zero = replace(rough.lift(y_zero), radius=np.zeros(()))
    return quantized(rough, _aligned(y_scale, 1), _aligned(zero, 1), site.dtype)


@product("QLinearMatMul")
def quantized_matmul(
    a: Array,
    a_scale: Bounded,
    a_zero: Array,
    b: Array,
    b_scale: Bounded,
    b_zero: Array,
    y_scale: Bounded,
    y_zero: Array,
    *,
    site: Site,
) -> OneOf:
    scale = _aligned(a_scale, 1) * _aligned(b_scale, 0)
    return _requantized(integer_matmul(a, b, a_zero, b_zero), scale, y_scale, y_zero, site)


@product("QLinearConv")
def quantized_conv(
    x: Array,
    x_scale: Bounded,
    x_zero: Array,
    weights: Array,
    weights_scale: Bounded,
    weights_zero: Array,
    y_scale: Bounded,
    y_zero: Array,
    bias: Array | None = None,
    *,
    site: Site,
    **layout: Any,
) -> OneOf:
    sums = integer_conv(x, weights, x_zero, weights_zero, **layout)
    sums += 0 if bias is None else _aligned(bias, x.ndim - 2)
    return _requantized(sums, x_scale * _aligned(weights_scale, x.ndim - 2), y_scale, y_zero, site)
