"""The array types that the project passes around."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Outputs = Mapping[str, Array]


def out_of_framework(tensor: Any) -> Any:
    """A torch or CuPy tensor as a NumPy array; anything else as it is."""
    if not hasattr(tensor, "detach"):
        return tensor.get() if hasattr(tensor, "__cuda_array_interface__") else tensor
    tensor = tensor.detach().cpu()
    if str(tensor.dtype) == "torch.bfloat16":
        import ml_dtypes  # only when needed: importing it takes over a second

        return tensor.view(sys.modules["torch"].int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy()
