"""The cost layer."""

from typing import Any

import numpy as np

from conformance.arrays import Array
from conformance.jobs.strength.alternatives.style import Style, onto, single

_MASK = -1234


def cost(
    style: Style,
    x: Array,
    *,
    truth: Array | None,
    type: str,
    smooth: float,
    noobj: float,
    thresh: float,
    dialect: str,
    **_: Any,
) -> tuple[Array, Array, Array]:
    if truth is None:
        return np.zeros_like(x), np.zeros_like(x), single(0)
    on_gpu = dialect == "pjreddie-gpu"
    if on_gpu and smooth:
        truth = style.multiply_add(truth, 1 - single(smooth), style.divide(smooth, x[0].size))
    gap = np.where(truth == _MASK, 0, truth - x) if type == "masked" and not on_gpu else truth - x
    error, delta, size = gap * gap, gap, np.abs(gap)
    if type == "L1":
        error, delta = size, _sign(gap)
    elif type == "smooth":
        inner = np.minimum(size, 1)
        error = inner * (2 * size - inner) if style.branchless else np.where(size < 1, error, 2 * size - 1)
        delta = np.where(size < 1, gap, _sign(gap if on_gpu else -gap))
    elif type == "wgan" and on_gpu:
        error, delta = np.where(truth == 0, x, -x), _sign(truth)
    elif type == "seg" and on_gpu:
        delta = np.where(truth == 0, gap * noobj, gap)
        error = delta * gap
    if on_gpu and thresh:
        delta = np.where(np.abs(delta) < style.divide(abs(thresh), x[0].size), 0, delta)
    return error, delta, style.sum(error.ravel())


def cost_backward(
    style: Style, x: Array, *, previous_delta: Array | None, scale: float, **options: Any
) -> Array:
    start = onto(previous_delta, np.zeros_like(x))
    if options["type"] == "masked" and options["dialect"] == "pjreddie-gpu" and not options["smooth"]:
        start[options["truth"] == _MASK] = 0
    return style.multiply_add(cost(style, x, **options)[1], scale, start)


def _sign(x: Array) -> Array:
    return single(np.where(x > 0, 1, -1))
