"""The shortcut layer."""

import numpy as np

from conformance.arrays import Array
from conformance.jobs.strength.alternatives import activations
from conformance.jobs.strength.alternatives.style import Style, onto


def shortcut(
    style: Style,
    x: Array,
    *sources: Array,
    activation: str,
    alpha: float,
    beta: float,
    weights: Array | None = None,
    weights_normalization: str = "none",
) -> Array:
    if weights is None:
        total = x.copy()
        for source in sources[::-1] if style.regrouped and alpha == 1 else sources:
            _mix(style, total, alpha, source, beta)
    else:
        if weights_normalization != "none":
            is_relu = weights_normalization == "relu"
            raised = np.maximum(weights, 0) if is_relu else style.exp(weights - weights.max(0))
            weights = activations.shares(style, raised, 0)
        first, *others = weights.reshape(len(weights), -1, 1, 1)
        total = x * first
        for source, weight in zip(sources, others, strict=True):
            _mix(style, total, 1, source, weight[: source.shape[1]])
    return activations.activation(style, total, activation=activation)


def shortcut_backward(
    style: Style,
    x: Array,
    source: Array,
    delta: Array,
    *,
    previous_delta: Array | None,
    previous_source_delta: Array | None,
    activation: str,
    alpha: float,
    beta: float,
) -> tuple[Array, Array]:
    total = shortcut(style, x, source, activation="linear", alpha=alpha, beta=beta)
    delta = activations.activation_backward(style, total, delta, activation=activation)
    source_delta = onto(previous_source_delta, np.zeros_like(source))
    _mix(style, source_delta, 1, delta, beta)
    return style.multiply_add(delta, alpha, 0 if previous_delta is None else previous_delta), source_delta


def _mix(style: Style, total: Array, keep: float, source: Array, weight: Array | float) -> None:
    """In place, on the cells that the two have in common."""
    sample, spread = (max(one.shape[3] // two.shape[3], 1) for one, two in ((total, source), (source, total)))
    own, other = total[..., ::sample, ::sample], source[..., ::spread, ::spread]
    common = tuple(map(slice, np.minimum(own.shape, other.shape)))
    own[common] = style.multiply_add(other[common], weight, own[common] * keep)
