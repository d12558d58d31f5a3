import torch
from torch import Tensor
from torch.nn import functional

from conformance.backends.torch.batch_norm import per_channel, standardize, standardize_by_batch


def batchnorm(
    x: Tensor,
    scales: Tensor,
    rolling_mean: Tensor,
    rolling_variance: Tensor,
    *,
    biases: Tensor | None,
    train: bool,
    dialect: str,
) -> Tensor:
    y = standardize_by_batch(x, dialect) if train else standardize(x, rolling_mean, rolling_variance, dialect)
    y = y * per_channel(scales, y)
    return y if biases is None else y + per_channel(biases, y)


def normalization(x: Tensor, *, size: int, alpha: float, beta: float, kappa: float) -> Tensor:
    # `functional.local_response_norm` divides alpha by size, and centres even windows the other way.
    squares = x.square()
    windows = functional.pad(squares, (0, 0, 0, 0, (size - 1) // 2, size // 2)).unfold(1, size, 1)
    forgotten = squares[:, size // 2 : size // 2 + 1].sum(1, keepdim=True)
    return x * (kappa + alpha * (windows.sum(-1) - forgotten)).pow(-beta)


def l2norm(x: Tensor, *, dialect: str) -> Tensor:
    if x.dim() == 2:
        return x
    length = torch.linalg.vector_norm(x, dim=1, keepdim=True)
    return torch.div(x, length.masked_fill(length == 0, 1) if dialect == "pjreddie-gpu" else length)
