"""`torch` and `torch-cuda`: each op from torch's own operators. The functions take and return tensors."""

from typing import Any

import numpy as np
import torch

from conformance.arrays import Outputs, out_of_framework
from conformance.backends.torch.functional import function_of
from conformance.spec import OPS, Call
from conformance.workers.backend import (
    Backend,
    BackendSpec,
    Unavailable,
    WorkerSpoiled,
    functions_in,
    keywords_for,
)


def load(spec: BackendSpec) -> Backend:
    on_gpu = spec.source == "torch-cuda"
    if on_gpu:
        _require_gpu()
    device = torch.device("cuda" if on_gpu else "cpu")
    _keep_to_plain_float32()
    functions = functions_in(__name__) | {name: one for name in OPS if (one := function_of(name))}

    def run(call: Call) -> Outputs:
        function = functions[call.name]
        # For torch's own ops what a case leaves out stays out, so that torch's defaults are the ones tested.
        keywords = call.given if call.op.source == "pytorch" else keywords_for(function, call)
        try:
            with device:
                returned = function(
                    *(_to_torch(x, device) for x in call.inputs),
                    **{name: _to_torch(value, device) for name, value in keywords.items()},
                )
            return {name: out_of_framework(output) for name, output in call.named(returned).items()}
        except RuntimeError as error:
            if "CUDA error" in str(error):
                raise WorkerSpoiled(str(error)) from error
            raise

    name = torch.cuda.get_device_name() if on_gpu else f"CPU ({torch.backends.cpu.get_cpu_capability()})"
    return Backend(run, frozenset(functions), str(torch.__version__), name, promised=frozenset(functions))


def _require_gpu() -> None:
    if not torch.cuda.is_available():
        raise Unavailable("torch finds no CUDA device")
    try:  # it also lists a GPU for which this build has no kernels
        torch.ones(1, device="cuda").add(1).item()
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise Unavailable(f"torch {torch.__version__} cannot run a kernel on this GPU: {cause}") from error


def _keep_to_plain_float32() -> None:
    """NNPACK and cuDNN may pick Winograd or TF32, which are other profiles."""
    torch.backends.nnpack.set_flags(False)
    torch.backends.cudnn.enabled = False
    torch.set_float32_matmul_precision("highest")


def _to_torch(value: Any, device: torch.device) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype.name == "bfloat16":
        return torch.from_numpy(value.view(np.int16)).view(torch.bfloat16).to(device)
    return torch.from_numpy(value).to(device)
