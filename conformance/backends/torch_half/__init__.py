"""`torch-half`: torch's `grid_sample` on the CPU, with its tensors rounded to float16."""

import numpy as np
import torch

from conformance.arrays import Array
from conformance.backends.torch.grid_sample import grid_sample
from conformance.bounds.profile import PROFILES
from conformance.spec import Call
from conformance.workers.backend import Backend, BackendSpec

_MARGIN = 1 << 15  # elements: as far back as a 16-bit offset reaches
_MARGIN_VALUE = 9984.0


def load(spec: BackendSpec) -> Backend:
    device = f"CPU ({torch.backends.cpu.get_cpu_capability()})"
    return Backend(_run, frozenset({"grid_sample"}), str(torch.__version__), device, PROFILES["float16"])


def _run(call: Call) -> Array:
    if call.inputs[0].dtype != np.float32:
        raise NotImplementedError("the case is for float64")
    input, grid = (torch.from_numpy(tensor).half() for tensor in call.inputs)
    return grid_sample(behind_margin(input), grid, **call.given).float().numpy()


def behind_margin(input: torch.Tensor) -> torch.Tensor:
    """A read before the image then gives the same wrong value on every run, not whatever the heap holds."""
    margin = torch.full([_MARGIN], _MARGIN_VALUE, dtype=input.dtype)
    return torch.cat([margin, input.ravel()])[_MARGIN:].view(input.shape)
