"""Comparisons, truth values and bits."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded, OneOf
from conformance.frameworks.onnx.operators.definition import Tensor, either, moved, on_integers, operator

_COMPARISONS = {
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
}
_BITWISE = {"And": np.bitwise_and, "Or": np.bitwise_or, "Xor": np.bitwise_xor}


def _exactly(function: np.ufunc) -> Callable[[Array, Array], Array]:
    def reference(a: Array, b: Array) -> Array:
        return function(a, b)

    return reference


def _comparing(function: np.ufunc) -> Callable[[Bounded, Bounded], OneOf]:
    def reference(a: Bounded, b: Bounded) -> OneOf:
        doubt = a.doubt + b.doubt
        return either(function(a.value, b.value), (np.abs(a.value - b.value) <= doubt) & (doubt > 0), a)

    return reference


for _name, _function in _COMPARISONS.items():
    operator(_name)(_comparing(_function))
    on_integers(_name)(_exactly(_function))
for _name, _bitwise in _BITWISE.items():
    operator(_name, f"Bitwise{_name}")(_exactly(_bitwise))


@operator("Not", "BitwiseNot")
def invert(x: Array) -> Array:
    return ~x


@operator("BitShift")
def shift(x: Array, places: Array, *, direction: Literal["LEFT", "RIGHT"]) -> Array:
    return x << places if direction == "LEFT" else x >> places


def _test(function: Callable[[Array], Array], x: Tensor) -> Array | OneOf:
    return either(function(x.value), np.isinf(x.radius), x) if isinstance(x, Bounded) else function(x)


@operator("IsNaN")
def is_nan(x: Tensor) -> Array | OneOf:
    return _test(np.isnan, x)


@operator("IsInf")
def is_infinite(x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Array | OneOf:
    return _test(lambda y: np.isinf(y) & np.where(y < 0, bool(detect_negative), bool(detect_positive)), x)


@operator("Where", moves=True)
def select(condition: Array, chosen: Tensor, otherwise: Tensor) -> Tensor:
    return moved(lambda a, b: np.asarray(np.where(condition, a, b)), chosen, otherwise)
