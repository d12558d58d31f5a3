"""The regression losses. `input` and `target` broadcast."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from conformance.arrays import Floats
from conformance.bounds import Bounded
from conformance.bounds.sums import DIVISION_ROUNDINGS, average, total
from conformance.frameworks.torch.designs import elementwise as designs
from conformance.frameworks.torch.ops import check_shape, torch_op
from conformance.frameworks.torch.tensors import Dtype, Values, draw_values, typed
from conformance.spec import Draw, Shape

Reduction = Literal["none", "mean", "sum"]
_ORDER = ("input", "target", "size_average", "reduce", "reduction")


def _draw(
    draw: Draw, *, shape: Shape, values: Values = "normal", dtype: Dtype = "float32"
) -> Mapping[str, Any]:
    return typed(dtype, input=draw_values(draw, values, shape), target=draw_values(draw, values, shape))


def distance(input: Bounded, target: Bounded) -> Bounded:
    """One subtraction, whose rounding follows the result and not the operands."""
    size, profile = np.abs(input.value - target.value), input.profile
    own = profile.steps(1, 1) * size
    if profile.is_narrow and input.is_exact and target.is_exact:  # then the 16-bit difference is known
        spacing = profile.storage.spacing(size)
        own = profile.steps(1, 0) * size + np.abs(np.rint(size / spacing) * spacing - size)
    own = np.where(np.isfinite(size), own, 0.0)
    return input.like(size, profile.joint(input.radius, target.radius, own))


def _squared(gap: Bounded, factor: float = 1.0) -> Bounded:
    """The root may be squared as it is, so both factors have the same error."""
    profile, value = gap.profile, factor * gap.value**2
    own = profile.steps(1, 1) if factor == 1 else profile.steps(DIVISION_ROUNDINGS + 3, 3)
    carried = factor * gap.radius * (2 * gap.magnitude + gap.radius)
    error: Floats = profile.joint(carried, own * value) + (value > 0) * (1 + factor) * profile.underflow
    return gap.like(value, np.where(np.isfinite(value), error, 0.0))


def reduced(losses: Bounded, reduction: Reduction, weight: Bounded | None = None) -> Bounded:
    """A weighted mean divides by the sum of the weights."""
    terms, axes = losses if weight is None else losses * weight, tuple(range(len(losses.shape)))
    if reduction == "none":
        return terms
    if reduction == "mean" and weight is None:
        return average(terms, axes, keepdims=False)
    summed = total(terms, axes, keepdims=False)
    return summed / total(weight.reshape(-1), 0, keepdims=False) if weight and reduction == "mean" else summed


@torch_op(draw=_draw, argument_order=(*_ORDER, "weight"), is_slack=True, design=designs.LOSS)
def mse_loss(
    input: Bounded, target: Bounded, *, reduction: Reduction = "mean", weight: Bounded | None = None
) -> Bounded:
    check_shape("weight", weight, input.shape)
    return reduced(_squared(distance(input, target)), reduction, weight)


@torch_op(draw=_draw, argument_order=(*_ORDER, "weight"), is_slack=True, design=designs.LOSS)
def l1_loss(
    input: Bounded, target: Bounded, *, reduction: Reduction = "mean", weight: Bounded | None = None
) -> Bounded:
    check_shape("weight", weight, input.shape)
    return reduced(distance(input, target), reduction, weight)


@torch_op(draw=_draw, argument_order=(*_ORDER, "beta"), is_slack=True, design=designs.LOSS)
def smooth_l1_loss(
    input: Bounded,
    target: Bounded,
    *,
    reduction: Reduction = "mean",
    beta: Annotated[float, Meta(ge=0)] = 1.0,
) -> Bounded:
    """d² / (2 · beta) for a distance d below `beta`, and d − beta / 2 beyond."""
    gap = distance(input, target)
    if not beta:
        return reduced(gap, reduction)
    near, far = _squared(gap, 0.5 / beta), gap - beta / 2
    is_near = gap.value < beta
    # The pieces meet with the same slope, so it does not matter which of them a rounding picks.
    radius = np.where(is_near, near.radius, far.radius)
    is_close = np.abs(gap.value - beta) <= gap.doubt + gap.lift(beta).radius
    radius = np.where(is_close, np.maximum(near.radius, far.radius), radius)
    return reduced(gap.like(np.where(is_near, near.value, far.value), radius), reduction)
