"""Elementwise arithmetic, library functions and activations."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, Literal

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Bounded, OneOf, exp, log, sqrt
from conformance.bounds.functions import LOG_ULPS, POW_ULPS, exp_ulps, monotone
from conformance.bounds.pieces import jump
from conformance.frameworks.onnx.operators.definition import Tensor, on_integers, operator, stepped
from conformance.primitives import rectifiers, sigmoids
from conformance.primitives.sigmoids import OwnError, curve

elementwise = partial(operator, elementwise=True)

# Kernels build these from `exp` and `log`, or reduce the argument, which leaves an absolute error near zero.
_LIBRARY_ERROR = OwnError(8, 12, 0, 2)
_SELU_ALPHA, _SELU_GAMMA = 1.67326319217681884765625, 1.05070102214813232421875


def _library(function: Callable[[Floats], Floats], x: Bounded, steepest: float | None = None) -> Bounded:
    """`steepest` limits the slope of one that is not monotone."""
    value = function(x.value)
    carried = monotone(function, x, 0).radius if steepest is None else steepest * x.radius
    return curve(x, value, _LIBRARY_ERROR.at(np.abs(value), x.profile), carried)


def _growing(function: Callable[[Floats], Floats], x: Bounded) -> Bounded:
    """One that is as good as the `exp` that it is made of."""
    value, growth = function(x.value), exp(abs(x))
    return x.like(value, x.profile.joint(growth.radius, _LIBRARY_ERROR.at(np.abs(value), x.profile)))


def _tangent(x: Bounded) -> Bounded:
    result = _library(np.tan, x)
    return result.widened((1 + result.value**2) * x.profile.steps(4, 0))  # of reducing the argument


def _logarithm(x: Bounded) -> Bounded:
    return log(x).widened(x.profile.steps(LOG_ULPS, 0))  # near 1 the error is absolute


_UNARY: dict[str, Callable[[Bounded], Bounded]] = {
    "Neg": Bounded.__neg__,
    "Abs": Bounded.__abs__,
    "Reciprocal": Bounded.reciprocal,
    "Sqrt": sqrt,
    "Exp": exp,
    "Log": _logarithm,
    "Erf": sigmoids.erf,
    "Tanh": sigmoids.tanh,
    "Sigmoid": sigmoids.sigmoid,
    "Mish": sigmoids.mish,
    "HardSwish": rectifiers.hard_swish,
    "Softplus": rectifiers.softplus,
    "Softsign": rectifiers.softsign,
    "Expm1": lambda x: monotone(np.expm1, x, exp_ulps(x)),
    "Log1p": lambda x: monotone(np.log1p, x, LOG_ULPS),
    "Tan": _tangent,
    "Sin": partial(_library, np.sin, steepest=1),
    "Cos": partial(_library, np.cos, steepest=1),
    **{name: partial(_growing, getattr(np, name.lower())) for name in ("Sinh", "Cosh")},
    **{
        name: partial(_library, getattr(np, name.lower()))
        for name in ("Asin", "Acos", "Atan", "Asinh", "Acosh", "Atanh")
    },
}
_STEPS: dict[str, Callable[[Floats], Floats]] = {
    "Floor": np.floor,
    "Ceil": np.ceil,
    "Round": np.rint,
    "Sign": np.sign,
}


def _unary(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda x: function(x)


for _name, _function in _UNARY.items():
    elementwise(_name)(_unary(_function))
for _name, _step in _STEPS.items():
    operator(_name)(_unary(partial(stepped, _step)))


def _number(x: Bounded) -> Bounded | float:
    """As a number, a power of two is known to cost no rounding."""
    is_number = x.value.size == 1 and x.is_exact and np.isfinite(x.value).all()
    return x.value.item() if is_number else x


def _broadcast(result: Bounded, *operands: Bounded) -> Bounded:
    shape = np.broadcast_shapes(*(one.shape for one in operands))
    return result if result.shape == shape else result.reshape(*shape)


@elementwise("Add", "Sum")
def add(*addends: Bounded) -> Bounded:
    total = reduce(Bounded.__add__, addends)
    # The format's lowest number stands for −∞ in a mask, and two of them may well add up to that.
    lowest = -total.profile.storage.max
    if total.value.min(initial=0) >= lowest:
        return total
    is_masked = reduce(np.logical_or, (one.value <= lowest / 2 for one in addends))
    return total.unspecified(is_masked & (total.value < lowest) & np.isfinite(total.value))


@elementwise("Mean")
def mean(*addends: Bounded) -> Bounded:
    return add(*(one / len(addends) for one in addends))


@elementwise("Sub")
def subtract(a: Bounded, b: Bounded) -> Bounded:
    return a - b


@elementwise("Mul")
def multiply(a: Bounded, b: Bounded) -> Bounded:
    return _broadcast(a * _number(b), a, b)


@elementwise("Div")
def divide(a: Bounded, b: Bounded) -> Bounded:
    return _broadcast(a / _number(b), a, b)


@elementwise("Pow")
def power(x: Bounded, exponent: Bounded) -> Bounded:
    """It may be exp(exponent · log x), whose product is rounded."""
    if x.profile.probe:
        return x.like(x.value**exponent.value)
    logarithm = np.nan_to_num(np.abs(np.log(np.abs(x.value))), posinf=0.0)
    sensitivity = np.nan_to_num(logarithm * np.abs(exponent.value), posinf=0.0)
    result = monotone(lambda base: np.asarray(base**exponent.value), x, POW_ULPS + sensitivity)
    return result.widened(result.magnitude * np.expm1(logarithm * exponent.radius))


@operator("Mod")
def remainder(a: Bounded, b: Bounded, *, fmod: int = 0) -> OneOf:
    """It may be a − b·⌊a / b⌋, where the quotient's rounding decides between 0 and b."""
    value = np.asarray((np.fmod if fmod else np.mod)(a.value, b.value))
    taken = np.nan_to_num(np.abs(a.value - value), posinf=0.0)
    radius = a.radius + np.nan_to_num(taken / b.magnitude * b.radius) + a.profile.steps(8, 3) * taken
    whole = np.copysign(b.magnitude, a.value if fmod else b.value)
    other = np.where(np.abs(value) < radius, value + whole, value)
    other = np.where(np.abs(value - whole) < radius, value - whole, other)
    return OneOf((a.like(value, radius), a.like(other, radius)))


@operator("Relu")
def relu(x: Tensor) -> Tensor:
    return rectifiers.relu(x) if isinstance(x, Bounded) else np.maximum(x, x.dtype.type(0))


def _extreme(choose: np.ufunc, *operands: Tensor) -> Tensor:
    if not (bounded := [one for one in operands if isinstance(one, Bounded)]):
        return np.asarray(reduce(choose, operands))
    parts = [bounded[0].lift(one) for one in operands]
    value = reduce(choose, (one.value for one in parts))
    slack = reduce(np.maximum, (one.doubt for one in parts))
    radii = (np.where(np.abs(one.value - value) <= one.doubt + slack, one.radius, 0.0) for one in parts)
    return parts[0].like(value, reduce(np.maximum, radii))


@operator("Max")
def maximum(*operands: Tensor) -> Tensor:
    return _extreme(np.maximum, *operands)


@operator("Min")
def minimum(*operands: Tensor) -> Tensor:
    return _extreme(np.minimum, *operands)


@operator("Clip")
def clip(x: Tensor, min: Tensor | None = None, max: Tensor | None = None) -> Tensor:
    """Where the limits cross, the upper one wins."""
    low, high = (one if one is None else one.reshape(()) for one in (min, max))  # type: ignore[arg-type]
    above = x if low is None else maximum(x, low)
    return above if high is None else minimum(above, high)


@elementwise("LeakyRelu")
def leaky_relu(x: Bounded, *, alpha: float = 0.01) -> Bounded:
    return rectifiers.leaky(x, alpha)


@elementwise("PRelu")
def prelu(x: Bounded, slope: Bounded) -> Bounded:
    return rectifiers.leaky(x, slope)


@operator("ThresholdedRelu")
def thresholded_relu(x: Bounded, *, alpha: float = 1.0) -> OneOf:
    return jump(x, alpha, x, 0.0)


@elementwise("Elu")
def elu(x: Bounded, *, alpha: float = 1.0) -> Bounded:
    return rectifiers.elu(x, alpha)


@elementwise("Selu")
def selu(x: Bounded, *, alpha: float = _SELU_ALPHA, gamma: float = _SELU_GAMMA) -> Bounded:
    return rectifiers.elu(x, alpha, gamma)


@elementwise("Celu")
def celu(x: Bounded, *, alpha: float = 1.0) -> Bounded:
    return rectifiers.elu(x, alpha, width=alpha)


@elementwise("Gelu")
def gelu(x: Bounded, *, approximate: Literal["none", "tanh"] = "none") -> Bounded:
    return sigmoids.gelu_tanh(x) if approximate == "tanh" else sigmoids.gelu(x)


@elementwise("HardSigmoid")
def hard_sigmoid(x: Bounded, *, alpha: float = 0.2, beta: float = 0.5) -> Bounded:
    return rectifiers.hard_sigmoid(x, alpha, beta)


def _binary(function: Callable[[Array, Array], Array]) -> Callable[..., Array]:
    return lambda *operands: reduce(function, operands)


def _dividing(function: Callable[[Array, Array], Array], a: Array, b: Array) -> Array:
    if not b.all():
        raise ValueError("it divides by zero")
    return function(a, b)


def _quotient(a: Array, b: Array) -> Array:
    return (a - np.fmod(a, b)) // b  # toward zero


_ON_INTEGERS: dict[str, Callable[..., Array]] = {
    "Neg": _unary(np.negative),
    "Abs": _unary(np.abs),
    "Sign": _unary(np.sign),
    "Add": _binary(np.add),
    "Sub": _binary(np.subtract),
    "Mul": _binary(np.multiply),
    "Div": _binary(partial(_dividing, _quotient)),
    "Mod": lambda a, b, *, fmod=0: _dividing(np.fmod if fmod else np.mod, a, b),
}
for _name, _exact in _ON_INTEGERS.items():
    on_integers(_name)(_exact)
