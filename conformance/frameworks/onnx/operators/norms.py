"""Normalisations and softmax."""

import math
from collections.abc import Callable

import numpy as np

from conformance.bounds import Bounded, sqrt, where
from conformance.bounds.sums import total
from conformance.frameworks.onnx.operators.arithmetic import power
from conformance.frameworks.onnx.operators.definition import Site, operator
from conformance.frameworks.onnx.operators.products import windows_of
from conformance.frameworks.onnx.operators.reductions import one_hot_maximum
from conformance.primitives import norms
from conformance.primitives.pooling import average_pool
from conformance.primitives.softmax import log_softmax, softmax

_EPSILON = float(np.float32(1e-5))
_ONE_AXIS = 13  # before this opset, softmax takes all the axes from `axis` on as one


def _along_rows(function: Callable[[Bounded, int], Bounded]) -> Callable[..., Bounded]:
    def reference(x: Bounded, *, axis: int | None = None, site: Site) -> Bounded:
        if site.opset >= _ONE_AXIS:
            return function(x, -1 if axis is None else axis)
        first = 1 if axis is None else axis
        return function(x.reshape(*x.shape[:first], math.prod(x.shape[first:])), -1).reshape(*x.shape)

    return reference


for _name, _function in (("Softmax", softmax), ("LogSoftmax", log_softmax), ("Hardmax", one_hot_maximum)):
    operator(_name)(_along_rows(_function))


def _from(axis: int, x: Bounded) -> tuple[int, ...]:
    return tuple(range(len(x.shape))[axis:])


@operator("LayerNormalization")
def layer_norm(
    x: Bounded,
    scale: Bounded,
    bias: Bounded | None = None,
    *,
    axis: int = -1,
    epsilon: float = _EPSILON,
    stash_type: int = 1,
) -> tuple[Bounded, Bounded, Bounded]:
    mean, variance = norms.moments(x, _from(axis, x), epsilon)
    factor = norms.inverse_deviation(variance, epsilon)
    return norms.rescaled(x, mean, factor, scale, bias), mean, factor


@operator("RMSNormalization")
def rms_norm(
    x: Bounded, scale: Bounded, *, axis: int = -1, epsilon: float = _EPSILON, stash_type: int = 1
) -> Bounded:
    return norms.rms_norm(x, _from(axis, x), scale, epsilon)


@operator("InstanceNormalization")
def instance_norm(x: Bounded, scale: Bounded, bias: Bounded, *, epsilon: float = _EPSILON) -> Bounded:
    return norms.group_norm(x, x.shape[1], scale, bias, epsilon)


@operator("GroupNormalization")
def group_norm(
    x: Bounded,
    scale: Bounded,
    bias: Bounded,
    *,
    num_groups: int,
    epsilon: float = _EPSILON,
    stash_type: int = 1,
) -> Bounded:
    """Before opset 21 the scale and the bias have a value for each group."""
    channels = np.arange(x.shape[1]) * scale.value.size // x.shape[1]
    return norms.group_norm(x, num_groups, scale[channels], bias[channels], epsilon)


@operator("BatchNormalization")
def batch_norm(
    x: Bounded,
    scale: Bounded,
    bias: Bounded,
    mean: Bounded,
    variance: Bounded,
    *,
    epsilon: float = _EPSILON,
    momentum: float = 0.9,
    training_mode: int = 0,
) -> Bounded | tuple[Bounded, ...]:
    if not training_mode:
        return norms.batch_norm(x, mean, variance, scale, bias, epsilon)
    measured = [one.reshape(-1) for one in norms.moments(x, (0, *_from(2, x)), epsilon)]
    running = (
        old * momentum + new * (1 - x.lift(momentum))
        for old, new in zip((mean, variance), measured, strict=True)
    )
    return norms.batch_norm(x, measured[0], measured[1], scale, bias, epsilon), *running


@operator("LpNormalization")
def unit_norm(x: Bounded, *, axis: int = -1, p: int = 2) -> Bounded:
    length = total(abs(x), axis) if p == 1 else sqrt(total(x * x, axis))
    return where(length.value == 0, x.like(np.zeros(x.shape)), x / length.settled())


@operator("LRN")
def local_response(
    x: Bounded, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Bounded:
    squares = (x * x).moved(lambda array: np.moveaxis(array, 1, -1))
    windows, _ = windows_of([x.shape[1]], [size], "SAME_UPPER", None, None, None)
    means = average_pool(squares, windows, size)
    # A kernel may slide the sum along, adding one square and taking one away.
    means = means.widened(x.profile.steps(2 * x.shape[1], 0) * means.value.max(-1, keepdims=True))
    factor = power((means * alpha + bias).settled(), x.lift(-beta))
    return x * factor.moved(lambda array: np.moveaxis(array, -1, 1))
