"""A user's backend: a Python file of plain functions named after the ops."""

import importlib.util
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec

from conformance.backends.base import Backend, BackendSpec, Unavailable, keywords_for, other_dialect
from conformance.backends.networks import adapted, stageable_ops, takes_dialect, through_files
from conformance.bounds.profile import parse_profile
from conformance.dialects import DEFAULT_DIALECT, DialectName
from conformance.networks import NETWORK
from conformance.ops import OPS, Call

_ARRAY_LIBRARIES = {"cupy", "jax", "numpy", "scipy", "torch"}
FILE_MODULES: dict[Path, ModuleType] = {}  # those loaded in this process
PLACEHOLDER = "calls conformance.reference, so passing proves nothing"


class _Declarations(msgspec.Struct, rename="upper"):
    """What the file may say of itself, as module constants."""

    profile: str = "float32"
    dialect: DialectName = DEFAULT_DIALECT
    version: str = ""
    device: str = "CPU"


def load_file(path: Path, spec: BackendSpec) -> Backend:
    sys.path.append(str(path.resolve().parent))  # last, so that a file called torch.py hides nothing
    module_spec = importlib.util.spec_from_file_location(_module_name(path), path)
    assert module_spec and module_spec.loader
    module = sys.modules[module_spec.name] = importlib.util.module_from_spec(module_spec)
    module_spec.loader.exec_module(module)
    FILE_MODULES[path.resolve()] = module
    return from_module(module, spec)


def _module_name(path: Path) -> str:
    """Its own name where that finds it, so that the processes which it starts can import it too."""
    is_free = path.stem.isidentifier() and path.stem not in {*sys.modules, *_ARRAY_LIBRARIES}
    found = importlib.util.find_spec(path.stem) if is_free else None
    is_found = found and found.origin and Path(found.origin).resolve() == path.resolve()
    return path.stem if is_found else "conformance_user_backend"


def from_module(module: ModuleType, spec: BackendSpec) -> Backend:
    functions = {name: function for name in OPS if _is_own(function := getattr(module, name, None))}
    functions.pop(NETWORK, None)  # a likely name for a model; that op's function is `run_network`
    whole = getattr(module, "run_network", None)
    if not functions and not callable(whole):
        names = ", ".join(sorted(OPS.keys() - {NETWORK}))
        raise Unavailable(f"it has no run_network, and no function named after an op ({names})")
    run_network = adapted(whole) if callable(whole) else None
    declared = msgspec.convert(vars(module), _Declarations)

    def run(call: Call) -> Any:
        dialect = spec.dialect or declared.dialect
        if function := functions.get(call.name):
            return function(*call.inputs, **keywords_for(function, call, dialect))
        assert whole and run_network
        if call.dialect != dialect and not takes_dialect(whole):
            raise NotImplementedError(other_dialect(call.dialect, dialect))
        return through_files(run_network, call)

    ops = frozenset(functions) | (stageable_ops() if run_network else frozenset())
    profile = parse_profile(declared.profile)
    every = {**functions, NETWORK: whole}
    remarks = {name: PLACEHOLDER for name, function in every.items() if _asks_the_reference(function)}
    return Backend(run, ops, declared.version, declared.device, profile, remarks, run_network=run_network)


def _is_own(function: object) -> bool:
    """`from numpy import empty` does not implement the op of that name."""
    package = (getattr(function, "__module__", None) or "").partition(".")[0]
    return callable(function) and package not in _ARRAY_LIBRARIES


def _asks_the_reference(function: object) -> bool:
    names = function.__code__.co_names if inspect.isfunction(function) else ()
    return {"conformance", "reference"} <= set(names)
