"""The tensors of one run of a port, under the port's own names."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.graph.layout import Dims

QUANTISED = "quantised"


@dataclass(frozen=True, eq=False)
class Capture:
    shapes: Mapping[str, Dims]  # in the order in which the tensors were made, or else saved
    load: Callable[[str], Array]
    outputs: Outputs | None = None  # a dump does not say which its outputs are
    shipped: Outputs | None = None  # the outputs of a run in which nothing was exposed
    arithmetic: str = "float32"  # the name of a profile, or QUANTISED
    remark: str = ""  # on how it was run


@dataclass
class Recorder:
    """Keeps the tensors of some `sizes` on disk, as a large model's do not fit in memory."""

    folder: Path
    sizes: Collection[int]
    shapes: dict[str, Dims] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)

    def add(self, name: str, tensor: Array) -> None:
        self.shapes[name] = tensor.shape
        if tensor.size in self.sizes:
            self.files[name] = self.folder / f"{len(self.files)}.npy"
            is_portable = tensor.dtype in (np.float16, np.float32)
            np.save(self.files[name], tensor if is_portable else tensor.astype(np.float32))

    def capture(self, outputs: Outputs, shipped: Outputs, arithmetic: str) -> Capture:
        return Capture(self.shapes, partial(_load, self.files), outputs, shipped, arithmetic)


def _load(files: Mapping[str, Path], name: str) -> Array:
    return np.asarray(np.load(files[name]))
