"""Darknet's cost layer. Its CPU path ignores `smooth`, `noobj` and `thresh`; both paths ignore `ratio`."""

import math
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from conformance.arrays import Array
from conformance.bounds import Bounded, OneOf
from conformance.bounds.pieces import difference, jump, kink, where
from conformance.dialects import DEFAULT_DIALECT, DialectName
from conformance.frameworks.darknet.arithmetic.gradients import onto
from conformance.frameworks.darknet.designs.spatial import COST, COST_BACKWARD
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.frameworks.darknet.ops import darknet_op
from conformance.spec import Draw, Nchw, Pattern

MASK = -1234.0
TypeName = Annotated[str, Meta(pattern=r"^\w{1,32}$")]  # an unknown name means sse
# `edges`: differences of exactly 0 and ±1, and their neighbours. `labels`: 0, ±1 and the mask.
Truth = Literal["none", "alike", "edges", "labels"]


def _draw(
    draw: Draw, *, shape: Nchw, values: Pattern = "normal", truths: Truth = "alike"
) -> dict[str, Array]:
    x = draw.values(values, shape)
    if truths == "none":
        return {"x": x}
    if truths == "labels":
        return {"x": x, "truth": draw.choice(shape, [0, 0, 1, -1, 0.25, MASK]).astype(np.float32)}
    if truths == "edges":
        x = (draw.integers(shape, -2, 2) / 4).astype(np.float32)
        steps = np.array([0, 0.5, 2, 1, 1 - 2.0**-23, 1 + 2.0**-22, 2.0**-24])
        return {"x": x, "truth": (x + draw.choice(shape, [*steps, *-steps])).astype(np.float32)}
    return {"x": x, "truth": draw.values(values, shape)}


def _draw_backward(
    draw: Draw, *, shape: Nchw, values: Pattern = "normal", truths: Truth = "alike", onto: bool = False
) -> dict[str, Array]:
    tensors = _draw(draw, shape=shape, values=values, truths=truths)
    return tensors | {"previous_delta": draw.values("normal", shape)} if onto else tensors


@darknet_op(draw=_draw, outputs=("error", "delta", "total"), design=COST)
def cost(
    x: Bounded,
    *,
    truth: Bounded | None = None,
    type: TypeName = "sse",
    scale: float = 1.0,
    smooth: float = 0.0,
    noobj: float = 1.0,
    ratio: float = 0.0,
    thresh: float = 0.0,
    dialect: DialectName = DEFAULT_DIALECT,
) -> tuple[Bounded, OneOf, Bounded]:
    """`delta` is the negative gradient, up to a factor. `scale` applies only in the backward pass."""
    if truth is None:
        error = x.lift(np.zeros(x.shape))
        delta = OneOf((error,))
    elif DIALECTS[dialect].gpu_cost:
        error, delta = _on_gpu(x, truth, type, smooth, noobj, thresh)
    else:
        error, delta = _on_cpu(x, truth, type)
    return error, delta, error.sum()


@darknet_op(draw=_draw_backward, outputs=("x_delta",), design=COST_BACKWARD)
def cost_backward(
    x: Bounded,
    *,
    truth: Bounded | None = None,
    previous_delta: Bounded | None = None,
    type: TypeName = "sse",
    scale: float = 1.0,
    smooth: float = 0.0,
    noobj: float = 1.0,
    ratio: float = 0.0,
    thresh: float = 0.0,
    dialect: DialectName = DEFAULT_DIALECT,
) -> OneOf:
    _, delta, _ = cost(x, truth=truth, type=type, smooth=smooth, noobj=noobj, thresh=thresh, dialect=dialect)
    if DIALECTS[dialect].gpu_cost and type == "masked" and truth is not None and previous_delta is not None:
        # It clears the previous layer's delta instead of its own, so the masked error still flows back.
        previous_delta = where(_smoothed(truth, smooth).value != MASK, previous_delta, 0.0)
    return delta.map(lambda side: onto(previous_delta, side * scale))


def _on_cpu(x: Bounded, truth: Bounded, type: str) -> tuple[Bounded, OneOf]:
    gap = difference(truth, x)
    if type == "masked":
        # A format that cannot hold the mark loses it, unless the port looks before it rounds.
        gap = where(truth.value != MASK, gap, 0.0).unspecified((truth.value == MASK) & (truth.radius > 0))
    # Beyond ±1 this path gives `smooth` the wrong sign.
    return _loss(gap, type, outer_delta=jump(-gap, 0, 1.0, -1.0))


def _on_gpu(
    x: Bounded, truth: Bounded, type: str, smooth: float, noobj: float, thresh: float
) -> tuple[Bounded, OneOf]:
    truth = _smoothed(truth, smooth)
    gap = difference(truth, x)
    if type == "wgan":
        error, delta = jump(abs(truth), 0, -x, x).hull(), jump(truth, 0, 1.0, -1.0)
    else:
        error, delta = _loss(gap, type, outer_delta=jump(gap, 0, 1.0, -1.0))
    if type == "seg":
        weight = jump(abs(truth), 0, 1.0, noobj).hull()
        error, delta = error * weight, delta.map(lambda side: side * weight)
    if thresh:
        floor = x.lift(abs(thresh)) / math.prod(x.shape[1:])
        delta = delta.map(lambda side: jump(floor - abs(side), 0, 0.0, side))
    return error, delta


def _smoothed(truth: Bounded, smooth: float) -> Bounded:
    if not smooth:
        return truth
    share = truth.lift(smooth)
    return truth * (1 - share) + share / math.prod(truth.shape[1:])


def _loss(gap: Bounded, type: str, outer_delta: OneOf) -> tuple[Bounded, OneOf]:
    if type == "L1":
        return abs(gap), jump(gap, 0, 1.0, -1.0)
    if type == "smooth":
        inside = -abs(gap)
        error = kink(inside, -1, gap * gap, 2 * abs(gap) - 1)
        return error, outer_delta.map(lambda outer: jump(inside, -1, gap, outer))
    return gap * gap, OneOf((gap,))
