from typing import Any

from torch import Tensor
from torch.nn import functional

from conformance.backends.torch.bias_norm_activation import finish, gradients


def deconvolutional(
    x: Tensor, weights: Tensor, biases: Tensor, *, stride: int, padding: int, **options: Any
) -> Tensor:
    return finish(functional.conv_transpose2d(x, weights, None, stride, padding), biases, **options)


def deconvolutional_backward(
    x: Tensor, weights: Tensor, biases: Tensor, delta: Tensor, *, stride: int, padding: int, **options: Any
) -> tuple[Tensor | None, ...]:
    x, weights = x.detach().requires_grad_(), weights.detach().requires_grad_()
    sums = functional.conv_transpose2d(x, weights, None, stride, padding)
    return gradients(sums, x, weights, biases, delta, **options)
