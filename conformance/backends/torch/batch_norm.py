"""Darknet's batch norm, which `functional.batch_norm` cannot give: see its epsilon and its N − 1."""

import torch
from torch import Tensor


def per_channel(vector: Tensor, x: Tensor) -> Tensor:
    return vector.view(-1, *[1] * (x.dim() - 2))


def other_axes(x: Tensor) -> list[int]:
    return [0, *range(2, x.dim())]


def standardize(x: Tensor, mean: Tensor, variance: Tensor, dialect: str) -> Tensor:
    deviation = variance.sqrt() + 1e-6 if dialect == "pjreddie" else (variance + 1e-5).sqrt()
    return (x - per_channel(mean, x)) / per_channel(deviation, x)


def standardize_by_batch(x: Tensor, dialect: str) -> Tensor:
    variance, mean = torch.var_mean(x, other_axes(x))
    return standardize(x, mean, variance, dialect)


def standardize_backward(x: Tensor, delta: Tensor) -> Tensor:
    axes = other_axes(x)
    variance, mean = torch.var_mean(x, axes, keepdim=True)
    inverse = (variance + 1e-5).rsqrt()
    standard = (x - mean) * inverse
    return inverse * (
        delta - delta.mean(axes, keepdim=True) - standard * (delta * standard).mean(axes, keepdim=True)
    )
