import torch
from torch import Tensor
from torch.nn import functional

from conformance.backends.torch.activations import ACTIVATIONS


def local(x: Tensor, weights: Tensor, biases: Tensor, *, stride: int, pad: int, activation: str) -> Tensor:
    rows, columns, *_, size = weights.shape
    # The weights say how many windows there are; the last may overhang.
    below, right = (
        (count - 1) * stride + size - pad - length
        for count, length in zip((rows, columns), x.shape[2:], strict=True)
    )
    cells = functional.pad(x, (pad, right, pad, below)).unfold(2, size, stride).unfold(3, size, stride)
    return ACTIVATIONS[activation](torch.einsum("ncyxij,yxfcij->nfyx", cells, weights) + biases)


def local_backward(
    x: Tensor,
    weights: Tensor,
    biases: Tensor,
    delta: Tensor,
    *,
    previous_delta: Tensor | None,
    stride: int,
    pad: int,
    activation: str,
) -> tuple[Tensor, ...]:
    leaves = [tensor.detach().requires_grad_() for tensor in (x, weights, biases)]
    y = local(*leaves, stride=stride, pad=pad, activation=activation)
    x_delta, *updates = torch.autograd.grad(y, leaves, delta)
    return x_delta if previous_delta is None else previous_delta + x_delta, *updates
