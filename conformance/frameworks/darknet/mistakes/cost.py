"""Mistakes in the cost layer's error, delta and options."""

from collections.abc import Callable

from conformance.bounds import Bounded, OneOf
from conformance.bounds.pieces import jump, where
from conformance.dialects import DialectName
from conformance.frameworks.darknet.arithmetic.gradients import onto
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.judge.causes.catalogue import Result, Right, mistake
from conformance.spec import Call

_BOTH = ("cost", "cost_backward")
_NOT_SQUARED = ("L1", "smooth", "wgan")


@mistake("cost")
def cost_normalised(right: Right, type: str) -> Result:
    """Halves the squared error.

    Take (truth - x)^2 as it is.
    """
    if type in _NOT_SQUARED:
        return None
    error, delta, total = right()
    return error / 2, delta, total / 2


@mistake("cost")
def cost_averaged(right: Right, x: Bounded) -> Result:
    """Returns the mean of the errors for the total.

    Return their sum, over the whole batch.
    """
    error, delta, total = right()
    return error, delta, total / x.value.size


@mistake(*_BOTH)
def cost_delta(right: Right, call: Call, previous_delta: Bounded | None = None) -> Result:
    """Returns the gradient, x - truth, for the delta.

    Darknet's delta is truth - x, and it adds the updates.
    """
    return _with_delta(right, call, previous_delta, lambda delta: -delta)


@mistake(*_BOTH)
def cost_delta_doubled(right: Right, call: Call, type: str, previous_delta: Bounded | None = None) -> Result:
    """Keeps the factor 2 of the square's derivative in the delta.

    Take truth - x.
    """
    return None if type in _NOT_SQUARED else _with_delta(right, call, previous_delta, lambda delta: delta * 2)


@mistake("cost")
def cost_smooth_tail(right: Right, type: str) -> Result:
    """Takes |d| - 0.5 for the linear part of `smooth`, as the frameworks do.

    Take 2|d| - 1, which meets d^2.
    """
    if type != "smooth":
        return None
    error, delta, _ = right()
    wrong = jump(-error, -1, error, error / 2)
    return wrong, delta, wrong.hull().sum()


@mistake("cost")
def cost_sign_of_zero(right: Right, type: str) -> Result:
    """Gives `L1` a delta of 0 where x equals the truth.

    Give -1 unless truth - x is positive.
    """
    if type != "L1":
        return None
    error, delta, total = right()
    return error, delta.map(lambda side: where(error.value != 0, side, 0.0)), total


@mistake(*_BOTH)
def cost_mask_ignored(right: Right, type: str) -> Result:
    """Scores the truth -1234 as data under `masked`.

    Give such an element no error and no delta.
    """
    return right(type="sse") if type == "masked" else None


@mistake(*_BOTH)
def cost_type_any_case(right: Right, type: str) -> Result:
    """Takes `type=l1` for `L1`.

    Match the name exactly: darknet uses sse for one that it does not know.
    """
    return right(type="L1") if type == "l1" else None


@mistake("cost_backward")
def cost_scale_ignored(right: Right, scale: float) -> Result:
    """Ignores `scale`.

    Multiply the delta by it on the way back.
    """
    return right(scale=1.0) if scale != 1 else None


@mistake("cost")
def cost_scale_early(right: Right, call: Call, scale: float) -> Result:
    """Multiplies the layer's own delta by `scale`.

    Apply it only in the backward pass.
    """
    return _with_delta(right, call, None, lambda delta: delta * scale) if scale != 1 else None


@mistake(*_BOTH)
def cost_thresh_undivided(right: Right, x: Bounded, thresh: float, dialect: DialectName) -> Result:
    """Zeroes the deltas that are smaller than `thresh` itself.

    Divide `thresh` by the number of inputs first.
    """
    return right(thresh=thresh * x.value[0].size) if thresh and DIALECTS[dialect].gpu_cost else None


def _with_delta(
    right: Right, call: Call, previous_delta: Bounded | None, change: Callable[[Bounded], Bounded]
) -> Result:
    if call.name == "cost":
        error, delta, total = right()
        return error, delta.map(change), total
    own: OneOf = right(previous_delta=None)
    return own.map(lambda side: onto(previous_delta, change(side)))
