"""Mistakes in the normalisations."""

import math
from collections.abc import Callable

from conformance.bounds import Bounded, sqrt
from conformance.bounds.sums import count_of
from conformance.frameworks.torch.ops.norms import trailing_axes
from conformance.judge.causes.catalogue import Result, Right, mistake
from conformance.primitives import norms
from conformance.primitives.convolution import per_channel
from conformance.spec import Call

_LAYER, _RMS, _GROUP = "torch.layer_norm", "torch.rms_norm", "torch.group_norm"
_BATCH, _INSTANCE = "torch.batch_norm", "torch.instance_norm"
_CENTRED = (_LAYER, _GROUP, _BATCH, _INSTANCE)

# From the variance, the number of values behind it (0 if it was given), and epsilon.
Factor = Callable[[Bounded, int, float], Bounded | None]


def _with_factor(call: Call, x: Bounded, factor: Factor) -> Bounded | None:
    given = call.arguments(x.profile)
    eps = 2.0 ** (1 - x.profile.working.bits) if given["eps"] is None else given["eps"]
    weight, bias, shape = given["weight"], given.get("bias"), x.shape
    if call.name in (_LAYER, _RMS):
        axes = trailing_axes(shape, given["normalized_shape"])
    elif call.name == _GROUP:
        x, axes = x.reshape(shape[0], given["num_groups"], -1, math.prod(shape[2:])), (2, 3)
        weight, bias = (one and one.reshape(given["num_groups"], -1, 1) for one in (weight, bias))
    else:
        axes = (0,) * (call.name == _BATCH) + tuple(range(2, len(shape)))
        weight, bias = (one and per_channel(one, x) for one in (weight, bias))
    mean: Bounded | None
    if not given.get("training", given.get("use_input_stats", True)):
        (mean, variance), count = (per_channel(given[name], x) for name in ("running_mean", "running_var")), 0
    else:
        mean, variance = (
            (None, norms.mean_square(x, axes)) if call.name == _RMS else norms.moments(x, axes, eps)
        )
        count = count_of(x.shape, axes)
    found = factor(variance, count, eps)
    return found and norms.rescaled(x, mean, found, weight, bias).reshape(*shape)


@mistake(*_CENTRED)
def variance_over_n_less_one(call: Call, input: Bounded) -> Result:
    """Divides the squares by n − 1, as `torch.var` does by default.

    Divide by n.
    """

    def factor(variance: Bounded, count: int, eps: float) -> Bounded | None:
        return norms.inverse_deviation(variance * (count / (count - 1)), eps) if count > 1 else None

    return _with_factor(call, input, factor)


@mistake(*_CENTRED, _RMS)
def eps_outside_the_root(call: Call, input: Bounded) -> Result:
    """Divides by √variance + eps.

    Add eps to the variance, under the root.
    """
    return _with_factor(call, input, lambda variance, _, eps: 1 / (sqrt(variance) + eps))


@mistake(*_CENTRED, _RMS)
def eps_left_out(right: Right) -> Result:
    """Does not add eps.

    Add it to the variance, under the root.
    """
    return right(eps=0.0)


@mistake(*_CENTRED)
def bias_before_the_weight(right: Right, weight: Bounded | None, bias: Bounded | None) -> Result:
    """Adds the bias, and then multiplies by the weight.

    Multiply first.
    """
    return right(bias=bias * weight) if weight and bias else None


@mistake(_RMS)
def rms_norm_subtracts_the_mean(
    input: Bounded, call: Call, weight: Bounded | None, eps: float | None
) -> Result:
    """Subtracts the mean, as layer norm does.

    Divide the input itself by the root of its mean square.
    """
    axes = trailing_axes(input.shape, call.keywords["normalized_shape"])
    return norms.layer_norm(input, axes, weight, None, eps or 2.0 ** (1 - input.profile.working.bits))


@mistake(_RMS)
def rms_norm_weight_plus_one(right: Right, weight: Bounded | None) -> Result:
    """Multiplies by 1 + weight, as Gemma's norm does.

    Multiply by the weight itself.
    """
    return weight and right(weight=weight + 1)


@mistake(_LAYER)
def norm_over_the_last_axis_only(
    call: Call, input: Bounded, weight: Bounded | None, bias: Bounded | None, eps: float
) -> Result:
    """Takes the statistics over the last axis alone.

    Take them over all the axes of `normalized_shape`.
    """
    has_several = len(trailing_axes(input.shape, call.keywords["normalized_shape"])) > 1
    return norms.layer_norm(input, -1, weight, bias, eps) if has_several else None


@mistake(_GROUP)
def group_norm_per_channel(right: Right, input: Bounded, num_groups: int) -> Result:
    """Normalises each channel alone, as instance norm does.

    Take the statistics over all the channels of a group.
    """
    return right(num_groups=input.shape[1]) if num_groups < input.shape[1] else None


@mistake(_BATCH)
def batch_statistics_in_inference(right: Right, training: bool) -> Result:
    """Normalises by the batch's own statistics, though `training` is off.

    Use the running ones.
    """
    return None if training else right(training=True)
