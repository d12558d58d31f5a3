import torch
from torch import Tensor
from torch.nn import functional


def upsample(x: Tensor, *, stride: int, scale: float) -> Tensor:
    if stride > 0:
        return functional.interpolate(x * scale, scale_factor=stride, mode="nearest-exact")
    step = -stride
    batch, channels, height, width = x.shape
    height, width = height - height % step, width - width % step
    front = x.flatten()[: batch * channels * height * width].view(batch, channels, height, width)
    return functional.avg_pool2d(front * scale, step, divisor_override=1)


def upsample_backward(
    x: Tensor, delta: Tensor, *, previous_delta: Tensor | None, stride: int, scale: float
) -> Tensor:
    x = x.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(upsample(x, stride=stride, scale=scale), x, delta)
    if previous_delta is None:
        return gradient
    if stride > 0:
        return previous_delta + gradient
    written = delta.numel() * stride**2
    return torch.cat([gradient.flatten()[:written], previous_delta.flatten()[written:]]).view_as(x)
