"""What a backend is, and how plain functions become one."""

import importlib
import inspect
import pkgutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from conformance.arrays import Array, Outputs
from conformance.bounds import FLOAT32, Profile
from conformance.dialects import DEFAULT_DIALECT, DialectName, arithmetic_of
from conformance.errors import InputError
from conformance.judge.results import Row
from conformance.spec import OPS, Call

RunNetwork = Callable[[Path, Path, Array, DialectName], Any]  # from a cfg, its weights and an input
Session = Callable[[Outputs], Outputs]  # a loaded .onnx file: from its inputs to its outputs, by name


class Unavailable(Exception):
    """The backend cannot run here; the message says why."""

    def refusal(self, source: str) -> InputError:
        return InputError(f"cannot load the backend {source}: {self}")


class WorkerSpoiled(Exception):
    """The process cannot be trusted with another case, as after a CUDA error."""


@dataclass(frozen=True)
class BackendSpec:
    """What the user asked for. A built-in backend's module has `load(spec) -> Backend`."""

    source: str  # a built-in name, an entry point or the path of a Python file
    library: Path | None = None  # a darknet build
    dialect: DialectName | None = None
    profile: Profile | None = None  # replaces the one that the backend declares
    fold_batchnorm: bool = False  # for whole networks in the AlexeyAB fork
    like: str = ""  # the cfg that the cases are made from; `run_network` then gets only whole networks

    @property
    def name(self) -> str:
        return Path(self.source).name


@dataclass(frozen=True, eq=False)
class Recovered:
    """An output that a runtime does not expose, worked back from what it made of it."""

    output: Array
    slack: Array  # for each element, the error that working back adds; infinite where nothing is left of it


@dataclass(frozen=True, eq=False)
class PartlyJudged:
    """A network's layers, and the rows of those of its outputs that are no layer."""

    outputs: Mapping[str, Array]
    rows: Sequence[Row]


@dataclass(frozen=True)
class Backend:
    """Loaded code. The fields that `Port` has too are described there."""

    # Returns the op's outputs, or raises NotImplementedError with the reason to skip the call.
    run: Callable[[Call], Any]
    ops: frozenset[str]
    version: str = ""
    device: str = "CPU"
    profile: Profile = FLOAT32
    remarks: Mapping[str, str] = field(default_factory=dict)
    # For a backend that loads a network's files itself. Without it, a model runs as a call for each layer.
    run_network: RunNetwork | None = None
    promised: frozenset[str] = frozenset()
    dialect: DialectName | None = None
    # Loads an .onnx file, with or without optimisations. It and the session refuse by NotImplementedError.
    open_onnx: Callable[[Path, bool], Session] | None = None

    @property
    def runs_onnx(self) -> bool:
        return self.open_onnx is not None


def functions_in(package: str) -> dict[str, Callable[..., Any]]:
    """The functions named after ops that the modules of a package define."""
    found: dict[str, Callable[..., Any]] = {}
    ops = {op.function: name for name, op in OPS.items()}
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        if not module.ispkg and not module.name.startswith("_"):
            loaded = importlib.import_module(f"{package}.{module.name}")
            functions = inspect.getmembers(loaded, inspect.isfunction)
            found |= {
                ops[name]: one for name, one in functions if name in ops and one.__module__ == loaded.__name__
            }
    return found


def keywords_for(
    function: Callable[..., Any], call: Call, dialect: DialectName = DEFAULT_DIALECT
) -> dict[str, Any]:
    """The keywords that `function` declares. One that takes no `dialect` is taken to follow the one given."""
    if call.op.takes_sources and len(call.inputs) not in _input_counts(function, call.op.keywords):
        raise NotImplementedError(f"{call.name} does not take {len(call.inputs)} tensors")
    declared, told = _declared(function), {"dialect": arithmetic_of(call.dialect)}
    if declared is None:
        asks = any(one.name == "dialect" for one in parameters_of(function))
        return call.keywords | (told if asks else {})
    if missing := sorted(call.needs() - {"dialect"} - declared):
        raise NotImplementedError(f"{call.name} does not take {', '.join(missing)}")
    followed, wanted = map(call.op.variant, (dialect, call.keywords.get("dialect", dialect)))
    if followed != wanted and "dialect" not in declared:
        raise NotImplementedError(other_dialect(call.dialect, dialect))
    return {name: value for name, value in (call.keywords | told).items() if name in declared}


def other_dialect(wanted: DialectName, followed: DialectName) -> str:
    """Why a function that is not told the dialect skips a case, and how to get the case."""
    return (
        f"these follow {wanted}, and the port is taken to follow {followed}; "
        f'to run them give --dialect {wanted}, set DIALECT = "{wanted}", or take a `dialect` keyword'
    )


def _input_counts(function: Callable[..., Any], keywords: tuple[str, ...]) -> range:
    """How many positional arguments fit, for a port that names each source instead of taking `*sources`."""
    parameters = [one for one in parameters_of(function) if one.name not in (*keywords, "dialect")]
    named = [one for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]
    is_open = any(one.kind is one.VAR_POSITIONAL for one in parameters)
    return range(sum(one.default is one.empty for one in named), sys.maxsize if is_open else len(named) + 1)


def _declared(function: Callable[..., Any]) -> frozenset[str] | None:
    """None when the function takes any keyword."""
    parameters = parameters_of(function)
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return frozenset(parameter.name for parameter in parameters)


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Compiled code that shows no signature is taken to have tensors alone."""
    try:
        return list(inspect.signature(getattr(function, "forward", function)).parameters.values())
    except (TypeError, ValueError):
        return [inspect.Parameter("tensors", inspect.Parameter.VAR_POSITIONAL)]
