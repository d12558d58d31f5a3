import torch
from torch import Tensor
from torch.nn import functional

from conformance.backends.torch.blur import blur


def maxpool(
    x: Tensor,
    *,
    size: int,
    padding: int,
    stride_x: int,
    stride_y: int,
    maxpool_depth: bool,
    out_channels: int,
    antialiasing: int,
    stride: int,
) -> Tensor:
    if maxpool_depth:
        spare = -x.shape[1] % out_channels
        return _floored(x, (0, 0, 0, 0, 0, spare)).unflatten(1, (-1, out_channels)).amax(1)
    strides = (stride_y, stride_x)
    return blur(_largest(x, size, (1, 1) if antialiasing else strides, padding), antialiasing, strides)


def maxpool_backward(
    x: Tensor, delta: Tensor, *, previous_delta: Tensor | None, stride: int, size: int, padding: int
) -> Tensor:
    x = x.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(_largest(x, size, (stride, stride), padding), x, delta)
    return gradient if previous_delta is None else previous_delta + gradient


def avgpool(x: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(x, 1)


def avgpool_backward(x: Tensor, delta: Tensor, *, previous_delta: Tensor | None) -> Tensor:
    x = x.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(avgpool(x), x, delta)
    return gradient if previous_delta is None else previous_delta + gradient


def local_avgpool(x: Tensor, *, stride: int, size: int, padding: int, stride_x: int, stride_y: int) -> Tensor:
    def window_sums(image: Tensor) -> Tensor:
        padded = functional.pad(image, _margins(x, size, padding))
        return functional.avg_pool2d(padded, size, (stride_y, stride_x), divisor_override=1)

    return window_sums(x) / window_sums(torch.ones_like(x[:1, :1]))


def _largest(x: Tensor, size: int, strides: tuple[int, int], padding: int) -> Tensor:
    return functional.max_pool2d(_floored(x, _margins(x, size, padding)), size, strides)


def _floored(x: Tensor, margins: tuple[int, ...]) -> Tensor:
    """With the lowest float in place of NaN and −inf, and in the margins."""
    lowest = torch.finfo(x.dtype).min
    return functional.pad(torch.where(x > lowest, x, lowest), margins, value=lowest)


def _margins(x: Tensor, size: int, padding: int) -> tuple[int, ...]:
    before = padding // 2
    # A window that overhangs the padding by less than a stride still gives an output.
    below, right = (max(padding, size - length) - before for length in x.shape[2:])
    return before, right, before, below
