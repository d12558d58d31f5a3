"""Mistakes that darknet's backward passes share."""

import numpy as np

from conformance.bounds import Bounded, concatenate, where
from conformance.frameworks.darknet.mistakes.planes import each
from conformance.judge.causes.catalogue import Result, Right, mistake
from conformance.spec import Call

_WEIGHTED = tuple(f"{name}_backward" for name in ("convolutional", "deconvolutional", "connected", "local"))
_ADDING = tuple(
    f"{name}_backward" for name in ("avgpool", "maxpool", "upsample", "route", "shortcut", "cost")
)
_OVERWRITING = ("activation_backward", "reorg_backward")
_GIVEN_A_DELTA = tuple(name for name in (*_WEIGHTED, *_ADDING, *_OVERWRITING) if name != "cost_backward")


@mistake(*_WEIGHTED, *_ADDING)
def gradient_overwrites(right: Right, call: Call) -> Result:
    """Overwrites the previous layer's delta.

    Add to it: a route or a shortcut may have written there already.
    """
    earlier = [name for name in call.given if name.startswith("previous_")]
    return right(**dict.fromkeys(earlier)) if earlier else None


@mistake(*_OVERWRITING)
def gradient_adds(right: Right, previous_delta: Bounded | None) -> Result:
    """Adds to the previous layer's delta, as most layers do.

    Overwrite it, as darknet does in this layer.
    """
    return None if previous_delta is None else each(right(), lambda delta: previous_delta + delta)


@mistake(*_GIVEN_A_DELTA)
def gradient_clipped(right: Right, delta: Bounded) -> Result:
    """Clips the incoming delta to ±100.

    Pass it on whole: darknet's CPU path does not clip.
    """
    beyond = np.abs(delta.value) > 100
    return right(delta=where(~beyond, delta, 100 * np.sign(delta.value))) if beyond.any() else None


@mistake(*_GIVEN_A_DELTA)
def gradient_drops_small(right: Right, delta: Bounded) -> Result:
    """Takes deltas below 1e-8 for zero, to save work.

    Skip exact zeros only.
    """
    small = (np.abs(delta.value) < 1e-8) & (delta.value != 0)
    return right(delta=where(~small, delta, 0.0)) if small.any() else None


@mistake(*_WEIGHTED)
def gradient_skips_activation(right: Right, activation: str) -> Result:
    """Passes the delta back as if the layer were linear.

    Multiply it by the activation's slope first.
    """
    return right(activation="linear") if activation != "linear" else None


@mistake(*_WEIGHTED)
def gradient_batch_mean(right: Right, x: Bounded) -> Result:
    """Averages the updates over the batch.

    Sum them: darknet divides by the batch when it applies them.
    """
    if x.shape[0] == 1:
        return None
    x_delta, *updates = right()
    return x_delta, *(None if one is None else one / x.shape[0] for one in updates)


@mistake(*_WEIGHTED)
def gradient_last_item(right: Right, x: Bounded, delta: Bounded, scales: Bounded | None = None) -> Result:
    """Overwrites the weights' updates for each item of the batch, so only the last counts.

    Accumulate them, with a beta of 1 in the matrix product.
    """
    if x.shape[0] == 1 or scales is not None:
        return None
    x_delta, _, *others = right()
    return x_delta, right(x=x[-1:], delta=delta[-1:], previous_delta=None)[1], *others


@mistake("convolutional_backward", "deconvolutional_backward")
def gradient_kernel_flipped(right: Right, weights: Bounded) -> Result:
    """Returns the weights' updates turned by 180 degrees.

    Correlate the input with the delta; do not convolve them.
    """
    if weights.shape[-1] == 1:
        return None
    x_delta, updates, *others = right()
    return x_delta, updates[..., ::-1, ::-1], *others


@mistake("route_backward")
def route_gradient_no_offset(right: Right, sources: tuple[Bounded, ...], delta: Bounded) -> Result:
    """Gives every source the front of the delta.

    Move on by each source's size.
    """
    if len(sources) == 1:
        return None
    flat = delta.reshape(delta.shape[0], -1)
    fronts = [flat[:, : source.value[0].size] for source in sources]
    return right(delta=concatenate(fronts, 1).reshape(*delta.shape))
