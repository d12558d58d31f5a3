import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from conformance.backends.torch.bias_norm_activation import finish, gradients
from conformance.backends.torch.blur import blur


def convolutional(
    x: Tensor,
    weights: Tensor,
    biases: Tensor,
    *,
    stride: int,
    stride_x: int,
    stride_y: int,
    padding: int,
    dilation: int,
    groups: int,
    antialiasing: int,
    xnor: bool,
    binary: bool,
    flipped: bool,
    dialect: str,
    **options: Any,
) -> Tensor:
    if xnor:
        x, weights = binarized(x, weights, dialect)
    elif binary and dialect == "pjreddie-gpu":
        _, weights = binarized(x, weights, dialect)
    strides = (stride_y, stride_x)
    dilation = dilation if weights.shape[-1] > 1 else 1
    sums = convolve(x, weights, (1, 1) if antialiasing else strides, padding, groups, dialect, dilation)
    y = finish(sums, biases, dialect=dialect, **options)
    return blur(y, antialiasing, strides)


def binarized(x: Tensor, weights: Tensor, dialect: str) -> tuple[Tensor, Tensor]:
    mean = weights.abs().mean((1, 2, 3), keepdim=True)
    is_positive = x >= 0 if dialect == "pjreddie-gpu" else x > 0
    return torch.where(is_positive, 1.0, -1.0), torch.where(weights > 0, mean, -mean)


def convolutional_backward(
    x: Tensor,
    weights: Tensor,
    biases: Tensor,
    delta: Tensor,
    *,
    previous_delta: Tensor | None,
    stride: int,
    padding: int,
    groups: int,
    dialect: str,
    **options: Any,
) -> tuple[Tensor | None, ...]:
    x, weights = x.detach().requires_grad_(), weights.detach().requires_grad_()
    sums = convolve(x, weights, (stride, stride), padding, groups, dialect)
    if previous_delta is not None and _reads_front(weights, stride, dialect):
        previous_delta = previous_delta.clone()
        _front(previous_delta, groups, sums.shape[2:]).zero_()
    return gradients(
        sums, x, weights, biases, delta, previous_delta=previous_delta, dialect=dialect, **options
    )


def convolve(
    x: Tensor,
    weights: Tensor,
    strides: tuple[int, int],
    padding: int,
    groups: int = 1,
    dialect: str = "pjreddie",
    dilation: int = 1,
) -> Tensor:
    size = weights.shape[-1]
    plane = [
        math.trunc((length + 2 * padding - size) / stride) + 1
        for length, stride in zip(x.shape[2:], strides, strict=True)
    ]
    if _reads_front(weights, strides[1], dialect) and math.prod(plane) <= x.shape[2:].numel():
        return functional.conv2d(
            _front(x, groups, plane).reshape(*x.shape[:2], *plane), weights, groups=groups
        )
    # darknet counts its windows as if there were no dilation, and lets the last one overhang.
    below, right = (
        max((count - 1) * stride + (size - 1 - 2 * padding) * dilation + 1 - length, 0)
        for count, stride, length in zip(plane, strides, x.shape[2:], strict=True)
    )
    if below or right:
        x = functional.pad(x, (0, right, 0, below))
    sums = functional.conv2d(x, weights, None, strides, padding * dilation, dilation, groups)
    return sums[..., : plane[0], : plane[1]]


def _reads_front(weights: Tensor, stride_x: int, dialect: str) -> bool:
    return weights.shape[-1] == 1 and (stride_x == 1 or dialect != "alexeyab")


def _front(x: Tensor, groups: int, plane: Sequence[int]) -> Tensor:
    """What a 1×1 convolution reads of each group when it does not subsample."""
    return x.reshape(len(x), groups, -1)[..., : x.shape[1] // groups * math.prod(plane)]
