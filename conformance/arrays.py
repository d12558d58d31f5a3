"""The array types that the project passes around."""

import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Outputs = Mapping[str, Array]


@dataclass(frozen=True, eq=False)
class Subset(Outputs):
    """Some tensors of a mapping that reads them only when asked."""

    whole: Outputs
    names: Collection[str]

    def __getitem__(self, name: str) -> Array:
        if name not in self.names:
            raise KeyError(name)
        return self.whole[name]

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def out_of_framework(tensor: Any) -> Any:
    """A torch or CuPy tensor as a NumPy array; anything else as it is."""
    if not hasattr(tensor, "detach"):
        return tensor.get() if hasattr(tensor, "__cuda_array_interface__") else tensor
    tensor = tensor.detach().cpu()
    if str(tensor.dtype) == "torch.bfloat16":
        import ml_dtypes  # only when needed: importing it takes over a second

        return tensor.view(sys.modules["torch"].int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy()
