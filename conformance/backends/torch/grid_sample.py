import warnings
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def grid_sample(input: Tensor, grid: Tensor, **options: Any) -> Tensor:
    with warnings.catch_warnings():
        # Leaving align_corners out, to test its default, draws a notice that the default once changed.
        warnings.filterwarnings("ignore", "Default grid_sample and affine_grid behavior")
        return functional.grid_sample(input, grid, **options)


def grid_sample_backward(
    input: Tensor, grid: Tensor, grad_output: Tensor, **options: Any
) -> tuple[Tensor, ...]:
    leaves = input.detach().requires_grad_(), grid.detach().requires_grad_()
    return torch.autograd.grad(grid_sample(*leaves, **options), leaves, grad_output)
