"""The activation functions. All pass NaN on."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal

import numpy as np

from conformance.bounds import Bounded, OneOf, where
from conformance.bounds.blocks import elementwise
from conformance.bounds.decisions import exceeds
from conformance.errors import InputError
from conformance.frameworks.torch.designs import elementwise as designs
from conformance.frameworks.torch.ops import axis_of, torch_op
from conformance.frameworks.torch.tensors import Dtype, Values, draw_values, typed
from conformance.primitives import rectifiers, sigmoids
from conformance.primitives.convolution import per_channel
from conformance.spec import Draw, Shape
from conformance.spec.op import Reference

SELU_SCALE, SELU_ALPHA = 1.0507009873554804934193349852946, 1.6732632423543772848170429916717


def _draw(
    draw: Draw, *, shape: Shape, values: Values = "normal", dtype: Dtype = "float32"
) -> Mapping[str, Any]:
    return typed(dtype, input=draw_values(draw, values, shape))


ELEMENTWISE: list[str] = []  # the names of those that take each element alone


def _activation(*extras: str, name: str = "") -> Callable[[Reference], Reference]:
    def register(reference: Reference) -> Reference:
        ELEMENTWISE.append(own := name or reference.__name__)
        design = designs.OWN_DESIGNS.get(own, designs.ACTIVATION)
        return torch_op(*extras, name=own, draw=_draw, design=design)(reference)

    return register


def _define(name: str, formula: Callable[[Bounded], Bounded], *extras: str) -> None:
    @_activation(*extras, name=name)
    def reference(input: Bounded) -> Bounded:
        return elementwise(formula, input)


_define("relu", rectifiers.relu, "inplace")
_define("relu6", partial(rectifiers.clip, low=0, high=6), "inplace")
_define("selu", partial(rectifiers.elu, alpha=SELU_ALPHA, scale=SELU_SCALE), "inplace")
_define("silu", sigmoids.swish, "inplace")
_define("mish", sigmoids.mish, "inplace")
_define("hardswish", rectifiers.hard_swish, "inplace")
_define("hardsigmoid", rectifiers.hard_sigmoid, "inplace")
_define("sigmoid", sigmoids.sigmoid)
_define("tanh", sigmoids.tanh)
_define("softsign", rectifiers.softsign)
_define("logsigmoid", lambda x: -rectifiers.softplus(-x))
_define("tanhshrink", lambda x: x - sigmoids.tanh(x))


@_activation("inplace")
def leaky_relu(input: Bounded, *, negative_slope: float = 0.01) -> Bounded:
    return elementwise(partial(rectifiers.leaky, slope=negative_slope), input)


def _draw_prelu(
    draw: Draw, *, shape: Shape, shared: bool = False, values: Values = "normal", dtype: Dtype = "float32"
) -> Mapping[str, Any]:
    slopes = draw.normal(shape[1:2] if len(shape) > 1 and not shared else [1])
    return typed(dtype, input=draw_values(draw, values, shape), weight=slopes)


@torch_op(draw=_draw_prelu, design=designs.PRELU)
def prelu(input: Bounded, weight: Bounded) -> Bounded:
    """One slope, or one for each channel."""
    if weight.value.size != 1 and (len(input.shape) < 2 or weight.shape != input.shape[1:2]):
        raise InputError(f"`weight` has one slope, or one for each channel, not {list(weight.shape)}")
    return rectifiers.leaky(input, weight.reshape() if weight.value.size == 1 else per_channel(weight, input))


@_activation("inplace")
def elu(input: Bounded, *, alpha: float = 1.0) -> Bounded:
    return elementwise(partial(rectifiers.elu, alpha=alpha), input)


@_activation("inplace")
def celu(input: Bounded, *, alpha: float = 1.0) -> Bounded:
    if not alpha:
        raise InputError("`alpha` must not be 0")
    return elementwise(partial(rectifiers.elu, alpha=alpha, width=alpha), input)


@_activation()
def gelu(input: Bounded, *, approximate: Literal["none", "tanh"] = "none") -> Bounded:
    # torch's own vectorised kernel gives NaN at +∞.
    formula = sigmoids.gelu if approximate == "none" else sigmoids.gelu_tanh
    return elementwise(formula, input).unspecified(np.isposinf(input.value))


def _split(x: Bounded, limit: float, above: Bounded | float, otherwise: Bounded | float) -> OneOf:
    """By x > limit, either way where rounding decides. NaN stays."""
    side = exceeds(x, limit)
    masks = (side.nominal, side.nominal ^ (side.possibly & ~side.surely))
    options = [where(np.isnan(x.value), x, where(mask, x.lift(above), otherwise)) for mask in masks]
    return OneOf(tuple(options[: 1 + bool((masks[0] != masks[1]).any())]))


@_activation()
def softplus(input: Bounded, *, beta: float = 1.0, threshold: float = 20.0) -> OneOf:
    """The input itself where beta · input is above `threshold`."""
    if not beta:
        raise InputError("`beta` must not be 0")
    curved = elementwise(partial(rectifiers.softplus, beta=beta), input)
    # By default the pieces differ by less than float32's rounding, so a kernel may do without the second.
    return _split(input * beta, threshold, input.widened(curved.radius), curved)


@_activation("inplace")
def hardtanh(input: Bounded, *, min_val: float = -1.0, max_val: float = 1.0) -> Bounded:
    if min_val > max_val:
        raise InputError("`min_val` must not be above `max_val`")
    return elementwise(partial(rectifiers.clip, low=min_val, high=max_val), input)


@_activation("inplace")
def threshold(input: Bounded, *, threshold: float, value: float) -> OneOf:
    return _split(input, threshold, input, value)


@_activation()
def hardshrink(input: Bounded, *, lambd: float = 0.5) -> OneOf:
    return _split(abs(input), lambd, input, 0.0)


@_activation()
def softshrink(input: Bounded, *, lambd: float = 0.5) -> Bounded:
    if lambd < 0:
        raise InputError("`lambd` must not be negative")
    return _split(abs(input), lambd, input - np.copysign(lambd, input.value), 0.0).hull()


def halves(x: Bounded, dim: int) -> tuple[Bounded, Bounded]:
    axis = axis_of(dim, x.shape)
    if not x.shape or x.shape[axis] % 2:
        raise InputError(f"cannot halve axis {dim} of the shape {list(x.shape)}")
    before, half = (slice(None),) * axis, x.shape[axis] // 2
    return x[*before, :half], x[*before, half:]


def _draw_glu(
    draw: Draw, *, shape: Shape, values: Values = "normal", dtype: Dtype = "float32", dim: int
) -> Mapping[str, Any]:
    if not shape or shape[axis_of(dim, shape)] % 2:
        raise InputError(f"cannot halve axis {dim} of the shape {list(shape)}")
    return _draw(draw, shape=shape, values=values, dtype=dtype)


@torch_op(draw=_draw_glu, design=designs.GLU)
def glu(input: Bounded, *, dim: int = -1) -> Bounded:
    """The first half along `dim`, times the sigmoid of the second."""
    values, gates = halves(input, dim)
    return values * sigmoids.sigmoid(gates)
