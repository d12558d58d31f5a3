import torch
from torch import Tensor
from torch.nn import functional


def blur(x: Tensor, antialiasing: int, strides: tuple[int, int]) -> Tensor:
    """`strides` are down, then across."""
    if not antialiasing:
        return x
    if antialiasing == 2:
        # A window that overhangs a single row or column still gives an output.
        below, right = (max(2 - length, 0) for length in x.shape[2:])
        return functional.avg_pool2d(functional.pad(x, (0, right, 0, below)), 2, strides)
    taps = x.new_tensor([1, 2, 1])
    channels = x.shape[1]
    kernel = (torch.outer(taps, taps) / 16).repeat(channels, 1, 1, 1)
    return functional.conv2d(x, kernel, stride=strides, padding=1, groups=channels)
