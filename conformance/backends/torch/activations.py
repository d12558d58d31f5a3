from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda x: x,
    "relu": torch.relu,
    "leaky": lambda x: functional.leaky_relu(x, 0.1),
    "logistic": torch.sigmoid,
}
