from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda x: x,
    "relu": lambda x: x * (x > 0),  # as in darknet, −inf gives NaN
    "leaky": lambda x: functional.leaky_relu(x, 0.1),
    "logistic": torch.sigmoid,
}
