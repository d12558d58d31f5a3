from torch import Tensor
from torch.nn import functional


def dropout(x: Tensor, *, probability: float) -> Tensor:
    return functional.dropout(x, probability, training=False)


def empty(x: Tensor) -> Tensor:
    return x


def crop(x: Tensor, *, crop_height: int, crop_width: int, noadjust: bool) -> Tensor:
    for axis, length in ((2, crop_height), (3, crop_width)):
        x = x.narrow(axis, (x.shape[axis] - length) // 2, length)
    return x if noadjust else 2 * (x - 0.5)


def implicit(x: Tensor, weights: Tensor) -> Tensor:
    return weights.repeat(len(x), 1, 1, 1)
