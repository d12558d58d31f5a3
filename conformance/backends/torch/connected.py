from typing import Any

from torch import Tensor
from torch.nn import functional

from conformance.backends.torch.bias_norm_activation import finish, gradients


def connected(x: Tensor, weights: Tensor, biases: Tensor, **options: Any) -> Tensor:
    return finish(_sums(x, weights), biases, **options)


def connected_backward(
    x: Tensor, weights: Tensor, biases: Tensor, delta: Tensor, **options: Any
) -> tuple[Tensor | None, ...]:
    x, weights = x.detach().requires_grad_(), weights.detach().requires_grad_()
    if options["dialect"] == "pjreddie-gpu":
        delta = delta.nan_to_num(-1).clamp(-1, 1)
    return gradients(_sums(x, weights), x, weights, biases, delta, **options)


def _sums(x: Tensor, weights: Tensor) -> Tensor:
    return functional.linear(x.flatten(1), weights)[..., None, None]
