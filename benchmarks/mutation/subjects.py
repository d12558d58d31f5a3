"""The correct implementations that are mutated. None shares arithmetic with the reference."""

from dataclasses import replace
from functools import partial
from importlib import import_module
from types import SimpleNamespace

from benchmarks.mutation.branch_faults import BranchFaults
from benchmarks.mutation.kernel_faults import KernelFaults
from benchmarks.mutation.sources import SourceMutants, Subject
from benchmarks.mutation.trial import SPEC
from conformance.backends.user import from_module
from conformance.spec import OPS
from conformance.workers.backend import Backend, BackendSpec

_ALTERNATIVES = "conformance.jobs.strength.alternatives"
_SAMPLERS = f"{_ALTERNATIVES}.grid_sample_variants"


def _torch() -> Backend:
    import_module("torch").set_num_threads(1)  # a pool of threads does not outlive a fork
    return import_module("conformance.backends.torch").load(BackendSpec("torch"))


def _torch_layers() -> Backend:
    """Without the ops that are one call of the library, which have subjects of their own."""
    backend = _torch()
    return replace(backend, ops=frozenset(op for op in backend.ops if OPS[op].source != "pytorch"))


def _numpy_layers() -> Backend:
    functions = import_module(_ALTERNATIVES).ALTERNATIVES["sequential"].functions
    return from_module(SimpleNamespace(**functions), SPEC)


def _default_choices() -> dict[str, object]:
    fields = vars(import_module(_ALTERNATIVES).Style()) | vars(import_module(_SAMPLERS).Port())
    return dict.fromkeys(("style", "self"), SimpleNamespace(**fields))


def _grid_sample() -> Backend:
    port = import_module(_SAMPLERS).Port()
    functions = SimpleNamespace(grid_sample=port.grid_sample, grid_sample_backward=port.grid_sample_backward)
    return from_module(functions, SPEC)


def _layers() -> Backend:
    layers = import_module("tests.ports.plain_layers")
    functions = SimpleNamespace(maxpool=layers.maxpool, convolutional=layers.convolution(layers.backwards))
    return from_module(functions, SPEC)


def _network() -> Backend:
    return from_module(import_module("tests.ports.network_port"), SPEC)


def _casts() -> Backend:
    return from_module(import_module("benchmarks.mutation.bit_casts"), SPEC)


# Each makes its mutants from the cases.
SUBJECTS = {
    "torch": partial(
        SourceMutants,
        Subject("conformance.backends.torch.", _torch_layers, left_out=("casts", "grid_sample")),
    ),
    "numpy": partial(
        SourceMutants,
        Subject(
            _ALTERNATIVES, _numpy_layers, True, ("alternatives", "grid_sample_variants"), _default_choices
        ),
    ),
    "grid_sample": partial(
        SourceMutants,
        Subject(_SAMPLERS, _grid_sample, shares_file=True, flags=_default_choices),
    ),
    "layers": partial(SourceMutants, Subject("tests.ports.plain_layers", _layers, shares_file=True)),
    "network": partial(
        SourceMutants,
        Subject("tests.ports.network_port", _network, shares_file=True, flags=lambda: {"MISTAKE": ""}),
    ),
    "casts": partial(SourceMutants, Subject("benchmarks.mutation.bit_casts", _casts)),
    "kernels": lambda cases: KernelFaults(_torch(), cases),
    "branches": lambda cases: BranchFaults(_torch(), cases),
}
