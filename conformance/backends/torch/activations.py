from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional


def _selu(x: Tensor) -> Tensor:
    # `functional.selu` has more digits in its constants, and at zero the slope of the other side.
    return 1.0507 * torch.where(x >= 0, x, 1.6732 * x.clamp(max=0).expm1())


def _lhtan(x: Tensor) -> Tensor:
    return torch.where(x <= 0, 0.001 * x, torch.where(x < 1, x, 0.001 * (x - 1) + 1))


def _plse(x: Tensor) -> Tensor:
    return torch.where(x < -4, 0.01 * (x + 4), torch.where(x > 4, 0.01 * (x - 4) + 1, x / 8 + 0.5))


def _stair(x: Tensor) -> Tensor:
    whole = x.floor()
    return (whole / 2).floor() + torch.relu(x - whole) * (whole % 2)


def _hard_mish(x: Tensor) -> Tensor:
    return x.clamp(min=-2) / 2 * (x + 2).clamp(0, 2)


def _share_of_channels(weight: Tensor) -> Tensor:
    return weight / (weight.sum(1, keepdim=True) + 1e-4)


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda x: x,
    "relu": torch.relu,
    "leaky": lambda x: functional.leaky_relu(x, 0.1),
    "relie": lambda x: functional.leaky_relu(x, 0.01),
    "ramp": lambda x: torch.relu(x) + 0.1 * x,
    "logistic": torch.sigmoid,
    "loggy": lambda x: 2 * torch.sigmoid(x) - 1,
    "tanh": torch.tanh,
    "elu": functional.elu,
    "selu": _selu,
    "hardtan": functional.hardtanh,
    "lhtan": _lhtan,
    "plse": _plse,
    "stair": _stair,
    "revleaky": lambda x: functional.leaky_relu(x, 0.1),
    "relu6": functional.relu6,
    "swish": functional.silu,
    "mish": functional.mish,
    "hard_mish": _hard_mish,
    "gelu": lambda x: functional.gelu(x, approximate="tanh"),
    "normalize_channels": lambda x: torch.where(x > 0, _share_of_channels(torch.relu(x)), 0.0),
    "normalize_channels_softmax": lambda x: _share_of_channels(x.exp()),
    "normalize_channels_softmax_maxval": lambda x: _share_of_channels((x - x.amax(1, keepdim=True)).exp()),
}


def activation(x: Tensor, *, activation: str) -> Tensor:
    return ACTIVATIONS[activation](x)


def activation_backward(
    x: Tensor, delta: Tensor, *, previous_delta: Tensor | None, activation: str
) -> Tensor:
    x = x.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(ACTIVATIONS[activation](x), x, delta)
    return gradient


def logistic(x: Tensor) -> Tensor:
    return torch.sigmoid(x)
