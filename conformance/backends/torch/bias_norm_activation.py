"""What follows the sums in a layer with weights."""

import torch
from torch import Tensor

from conformance.backends.torch.activations import ACTIVATIONS
from conformance.backends.torch.batch_norm import (
    other_axes,
    per_channel,
    standardize,
    standardize_backward,
    standardize_by_batch,
)


def finish(
    sums: Tensor,
    biases: Tensor,
    *,
    scales: Tensor | None,
    rolling_mean: Tensor,
    rolling_variance: Tensor,
    activation: str,
    dialect: str,
    train: bool = False,
) -> Tensor:
    y = sums
    if scales is not None:
        if train:
            y = standardize_by_batch(y, dialect)
        else:
            y = standardize(y, rolling_mean, rolling_variance, dialect)
        y = y * per_channel(scales, y)
    return ACTIVATIONS[activation](y + per_channel(biases, y))


def gradients(
    sums: Tensor,
    x: Tensor,
    weights: Tensor,
    biases: Tensor,
    delta: Tensor,
    *,
    previous_delta: Tensor | None,
    scales: Tensor | None,
    activation: str,
    dialect: str,
) -> tuple[Tensor | None, ...]:
    """A training step, given `sums` that autograd can trace back to `x` and `weights`."""
    standard = sums if scales is None else standardize_by_batch(sums, dialect)
    y = (standard if scales is None else standard * per_channel(scales, sums)) + per_channel(biases, sums)
    (delta,) = torch.autograd.grad(ACTIVATIONS[activation](y), y, delta)
    bias_updates, scale_updates = delta.sum(other_axes(delta)), None
    if scales is not None:
        scale_updates = (delta * standard).sum(other_axes(delta))
        delta = standardize_backward(sums, delta * per_channel(scales, sums))
    x_delta, weight_updates = torch.autograd.grad(sums, (x, weights), delta)
    if previous_delta is not None:
        x_delta = previous_delta + x_delta
    return x_delta, weight_updates, bias_updates, scale_updates
