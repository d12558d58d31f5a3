import torch
from torch import Tensor
from torch.nn import functional


def maxpool(x: Tensor, *, stride: int, size: int, padding: int) -> Tensor:
    lowest = torch.finfo(x.dtype).min
    before = padding // 2
    # A window that overhangs the padding by less than a stride still gives an output.
    below, right = (max(padding, size - length) - before for length in x.shape[2:])
    padded = functional.pad(torch.where(x > lowest, x, lowest), (before, right, before, below), value=lowest)
    return functional.max_pool2d(padded, size, stride)


def maxpool_backward(
    x: Tensor, delta: Tensor, *, previous_delta: Tensor | None, stride: int, size: int, padding: int
) -> Tensor:
    x = x.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(maxpool(x, stride=stride, size=size, padding=padding), x, delta)
    return gradient if previous_delta is None else previous_delta + gradient
