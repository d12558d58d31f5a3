import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from conformance.backends.torch.activations import ACTIVATIONS
from conformance.backends.torch.batch_norm import (
    other_axes,
    per_channel,
    standardize,
    standardize_backward,
    standardize_by_batch,
)


def convolutional(
    x: Tensor,
    weights: Tensor,
    biases: Tensor,
    *,
    scales: Tensor | None,
    rolling_mean: Tensor,
    rolling_variance: Tensor,
    stride: int,
    padding: int,
    groups: int,
    activation: str,
    train: bool,
    dialect: str,
) -> Tensor:
    y = _convolve(x, weights, stride, padding, groups, dialect)
    if scales is not None:
        y = (
            standardize_by_batch(y, dialect)
            if train
            else standardize(y, rolling_mean, rolling_variance, dialect)
        )
        y = y * per_channel(scales, y)
    return ACTIVATIONS[activation](y + per_channel(biases, y))


def convolutional_backward(
    x: Tensor,
    weights: Tensor,
    biases: Tensor,
    delta: Tensor,
    *,
    previous_delta: Tensor | None,
    scales: Tensor | None,
    stride: int,
    padding: int,
    groups: int,
    activation: str,
    dialect: str,
) -> tuple[Tensor | None, ...]:
    x, weights = x.detach().requires_grad_(), weights.detach().requires_grad_()
    sums = _convolve(x, weights, stride, padding, groups, dialect)
    standard = sums if scales is None else standardize_by_batch(sums, dialect)
    y = (standard if scales is None else standard * per_channel(scales, sums)) + per_channel(biases, sums)
    (delta,) = torch.autograd.grad(ACTIVATIONS[activation](y), y, delta)
    bias_updates, scale_updates = delta.sum(other_axes(delta)), None
    if scales is not None:
        scale_updates = (delta * standard).sum(other_axes(delta))
        delta = standardize_backward(sums, delta * per_channel(scales, sums))
    x_delta, weight_updates = torch.autograd.grad(sums, (x, weights), delta)
    if previous_delta is not None:
        kept = previous_delta.clone()
        if _reads_front(weights, stride, dialect):
            _front(kept, groups, sums.shape[2:]).zero_()
        x_delta = kept + x_delta
    return x_delta, weight_updates, bias_updates, scale_updates


def _convolve(x: Tensor, weights: Tensor, stride: int, padding: int, groups: int, dialect: str) -> Tensor:
    size = weights.shape[-1]
    plane = [math.trunc((length + 2 * padding - size) / stride) + 1 for length in x.shape[2:]]
    if _reads_front(weights, stride, dialect) and math.prod(plane) <= x.shape[2:].numel():
        return functional.conv2d(
            _front(x, groups, plane).reshape(*x.shape[:2], *plane), weights, groups=groups
        )
    below, right = (max(size - length - 2 * padding, 0) for length in x.shape[2:])
    if below or right:
        x = functional.pad(x, (0, right, 0, below))
    return functional.conv2d(x, weights, stride=stride, padding=padding, groups=groups)


def _reads_front(weights: Tensor, stride: int, dialect: str) -> bool:
    return weights.shape[-1] == 1 and (stride == 1 or dialect != "alexeyab")


def _front(x: Tensor, groups: int, plane: Sequence[int]) -> Tensor:
    """What a 1×1 convolution reads of each group when it does not subsample."""
    return x.view(len(x), groups, -1)[..., : x.shape[1] // groups * math.prod(plane)]
