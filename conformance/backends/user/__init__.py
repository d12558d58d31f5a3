"""A user's backend: a Python file of plain functions named after the ops."""

import importlib.util
import inspect
import sys
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec

from conformance.arrays import Array
from conformance.backends.user.offers import ARRAY_LIBRARIES, RUN_ONNX, offered
from conformance.backends.user.torch_functions import in_the_calls_type
from conformance.bounds.profile import parse_profile
from conformance.dialects import DEFAULT_DIALECT, DialectName, arithmetic_of
from conformance.frameworks.darknet.inputs.loadable import is_loadable
from conformance.frameworks.darknet.module_cases import Module
from conformance.frameworks.darknet.ops.network import NETWORK
from conformance.frameworks.darknet.run_network import (
    adapted,
    stageable_ops,
    takes_dialect,
    takes_input,
    through_files,
)
from conformance.spec import Call
from conformance.spec.port import PLACEHOLDER
from conformance.workers.backend import Backend, BackendSpec, RunNetwork, keywords_for, other_dialect
from conformance.workers.registry import plugged_in


class _Declarations(msgspec.Struct, rename="upper"):
    """What the file may say of itself, as module constants."""

    profile: str = "float32"
    dialect: DialectName | None = None
    version: str = ""
    device: str = "CPU"


def load(spec: BackendSpec) -> Backend:
    return from_module(module_of(spec.source), spec)


@cache
def module_of(source: str) -> ModuleType:
    if not source.endswith(".py"):
        return plugged_in()[source].load()
    path = Path(source)
    sys.path.append(str(path.resolve().parent))  # last, so that a file called torch.py hides nothing
    module_spec = importlib.util.spec_from_file_location(_module_name(path), path)
    assert module_spec
    module = sys.modules[module_spec.name] = importlib.util.module_from_spec(module_spec)
    # Cached bytecode would hide an edit that keeps the file's size and comes within a second.
    exec(compile(path.read_bytes(), module_spec.origin or source, "exec"), vars(module))
    return module


def _module_name(path: Path) -> str:
    """Its own name where that finds it, so that the processes which it starts can import it too."""
    is_free = path.stem.isidentifier() and path.stem not in {*sys.modules, *ARRAY_LIBRARIES}
    found = importlib.util.find_spec(path.stem) if is_free else None
    is_found = found and found.origin and Path(found.origin).resolve() == path.resolve()
    return path.stem if is_found else "conformance_user_backend"


def from_module(module: ModuleType, spec: BackendSpec) -> Backend:
    functions = offered(module)
    promised = frozenset(functions)
    whole = functions.pop(NETWORK, None)
    run_network = whole and adapted(whole, _as_module)
    declared = msgspec.convert(vars(module), _Declarations)

    def run(call: Call) -> Any:
        dialect = spec.dialect or declared.dialect or DEFAULT_DIALECT
        if function := functions.get(call.name):
            called = partial(function, *call.inputs, **keywords_for(function, call, dialect))
            return in_the_calls_type(call, called) if call.op.follows_type else called()
        assert whole and run_network
        is_own = arithmetic_of(call.dialect) == arithmetic_of(dialect)
        if not is_own and not takes_dialect(whole):
            raise NotImplementedError(other_dialect(call.dialect, dialect))
        loader = run_network if takes_input(whole) else _sparing(run_network)
        return through_files(loader, call, dialect if is_own else None, spec.profile or profile, spec.like)

    ops = frozenset(functions)
    if whole:  # one that takes no input builds a model, which a single layer is not
        ops |= stageable_ops() if takes_input(whole) else {NETWORK}
    profile = parse_profile(declared.profile)
    remarks = {name: PLACEHOLDER for name in ops if _asks_the_reference(functions.get(name, whole))}
    described = declared.version, declared.device, profile, remarks
    run_onnx = getattr(module, RUN_ONNX, None)
    open_onnx = run_onnx and (lambda path, optimised: lambda inputs: run_onnx(path, inputs, optimised))
    return Backend(run, ops, *described, run_network, promised, declared.dialect, open_onnx)


def _sparing(load: RunNetwork) -> RunNetwork:
    """A real port's loader may refuse a cfg that no published model is like."""

    def run_network(cfg: Path, weights: Path, x: Array, dialect: DialectName) -> Any:
        try:
            return load(cfg, weights, x, dialect)
        except Exception as error:
            if is_loadable(cfg.read_text()):
                raise
            raise NotImplementedError("it does not load a cfg without a full [net] section") from error

    return run_network


def _as_module(returned: object) -> Module | None:
    if "torch" not in sys.modules or not isinstance(returned, sys.modules["torch"].nn.Module):
        return None
    from conformance.backends.user.torch_modules import capture_module

    return Module(partial(capture_module, returned))


def _asks_the_reference(function: object) -> bool:
    names = function.__code__.co_names if inspect.isfunction(function) else ()
    return {"conformance", "reference"} <= set(names)
