"""`cupy` and `cupy-host`: the project's CUDA kernels, on a GPU or compiled for the host.

An op is a function in a module of this package. It takes and returns `DeviceArray`s, and does its
arithmetic by launching the kernels in `kernels/`. docs/evidence/gpu.md shows how to add one.
"""

from typing import Any

import numpy as np

from conformance.arrays import Outputs
from conformance.backends.cupy.activations import activate
from conformance.backends.cupy.runtime import Device, download, upload, using
from conformance.backends.cupy.runtime.host import Host
from conformance.spec import Call
from conformance.workers.backend import Backend, BackendSpec, Unavailable, functions_in, keywords_for


def load(spec: BackendSpec) -> Backend:
    if spec.source == "cupy-host":
        return backend_on(Host())
    from conformance.backends.cupy.runtime.gpu import Gpu  # only this needs CuPy

    return backend_on(proven(Gpu()))


def proven(device: Device) -> Device:
    """CUDA lists a GPU even if this NVRTC cannot compile for it. Only a launch tells."""
    try:
        with using(device):
            download(activate(upload(np.ones(1, np.float32)), "linear"))
    except Exception as error:
        raise Unavailable(
            f"{device.version} cannot run a kernel on {device.name} ({error}); "
            "the extra cuda12 suits older GPUs, and cuda13 the newest"
        ) from error
    return device


def backend_on(device: Device) -> Backend:
    functions = functions_in(__name__)

    def run(call: Call) -> Outputs:
        function = functions[call.name]
        keywords = keywords_for(function, call)
        with using(device):
            returned = function(
                *map(_to_device, call.inputs), **{name: _to_device(value) for name, value in keywords.items()}
            )
            return {name: download(output) for name, output in call.named(returned).items()}

    return Backend(run, frozenset(functions), device.version, device.name, promised=frozenset(functions))


def _to_device(value: Any) -> Any:
    return upload(value) if isinstance(value, np.ndarray) else value
