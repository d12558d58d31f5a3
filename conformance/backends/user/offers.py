"""Which ops a backend file offers, and refusing one that does not say what its author meant."""

import ast
import difflib
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from types import ModuleType
from typing import Any

from conformance.backends.user.torch_functions import with_torchs_names
from conformance.spec import OPS, Op
from conformance.workers.backend import Unavailable, parameters_of

ARRAY_LIBRARIES = {"cupy", "jax", "numpy", "scipy", "torch"}
RUN_ONNX = "run_onnx"

_NEAR_MISS, _LIKELY_MEANT = 0.85, 0.7  # difflib's ratios
_TORCH = "torch_"
_SHORT = 4  # letters: one more or less makes another word
_IF_HELPER = "If it is a helper, begin its name with _ or list the file's ops in OPS"


def offered(module: ModuleType) -> dict[str, Callable[..., Any]]:
    """By op."""
    ops = {op.function: op for op in OPS.values()}
    ops |= {f"{_TORCH}{op.name}": op for op in OPS.values() if op.argument_order and not op.follows_type}
    names = list(ops)
    if hasattr(module, "OPS"):
        functions, advice = _listed(module, names), ""
    else:
        functions, advice = _found(module, names), f". {_IF_HELPER}"
    functions = {name: with_torchs_names(ops[name], function) for name, function in functions.items()}
    for name, function in functions.items():
        if not ops[name].graph and (problem := _misfit(ops[name], function)):
            raise Unavailable(problem if problem.endswith("?") else problem + advice)
    return {ops[name].name: function for name, function in functions.items()}


def _listed(module: ModuleType, names: list[str]) -> dict[str, Callable[..., Any]]:
    listed = module.OPS
    if not isinstance(listed, Mapping | list | tuple | set) or not listed:
        raise Unavailable(
            "OPS must be a list of op names, or a dict from op names to functions, and not empty"
        )
    functions = {}
    for given in listed:
        name = OPS[given].function if given in OPS else given
        if name not in names:
            near = (
                f"{_TORCH}{name}" if f"{_TORCH}{name}" in names else _nearest(str(name), names, _LIKELY_MEANT)
            )
            hint = f"did you mean `{near}`?" if near else "`conformance list` names the ops"
            raise Unavailable(f"OPS names {given!r}, which is no op; {hint}")
        function = listed[given] if isinstance(listed, Mapping) else getattr(module, name, None)
        if not callable(function):
            raise Unavailable(f"OPS names `{name}`, but the file has no such function")
        functions[name] = function
    return functions


def _found(module: ModuleType, names: list[str]) -> dict[str, Callable[..., Any]]:
    defined, used = _names_in(module)
    callables = {
        name: value
        for name, value in vars(module).items()
        if callable(value) and (name in defined or not _is_from_library(name, value))
    }
    functions = {name: callables[name] for name in names if name in callables}
    strays = {
        name: _nearest(name, names, _NEAR_MISS if name in defined and len(name) > _SHORT else 1)
        for name, value in callables.items()
        if name not in {*functions, *used} and not name.startswith("_") and not inspect.isclass(value)
    }
    # A helper may well have the name of one of torch's functions, unless there is nothing else to run.
    strays |= {name: None if functions else _TORCH + name for name in strays if _TORCH + name in names}
    if meant := {name: near for name, near in strays.items() if near and near not in functions}:
        hints = (f"`{name}` is no op; did you mean `{near}`?" for name, near in meant.items())
        raise Unavailable(f"{' '.join(hints)} {_IF_HELPER}")
    if not functions and RUN_ONNX not in callables:
        raise Unavailable(
            "it has no run_network, and no function named after an op; `conformance list` names them"
        )
    return functions


def _names_in(module: ModuleType) -> tuple[set[str], set[str]]:
    """The names that the file defines or assigns, and those that it reads."""
    nodes: list[ast.AST] = []
    with suppress(OSError, TypeError):  # a compiled module
        nodes = list(ast.walk(ast.parse(inspect.getsource(module))))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    defined |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
    return defined, {node.id for node in names if isinstance(node.ctx, ast.Load)}


def _is_from_library(name: str, value: object) -> bool:
    """`from numpy import empty` does not implement the op of that name."""
    libraries = (one for path, one in list(sys.modules.items()) if path.partition(".")[0] in ARRAY_LIBRARIES)
    return any(getattr(library, "__dict__", {}).get(name) is value for library in libraries)


def _misfit(op: Op, function: Callable[..., Any]) -> str:
    parameters = [one for one in parameters_of(function) if one.name not in (*op.keywords, "dialect")]
    positional = [one for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]
    tensors = positional if op.takes_sources else positional[: len(op.inputs)]
    undeclared = set(op.keywords) - {one.name for one in parameters_of(function)}
    for one in parameters:
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD) or (one in tensors and one.default is one.empty):
            continue
        longer = (name for name in sorted(undeclared) if len(one.name) > 2 and name.startswith(one.name))
        if one.name in op.argument_order and one.default is not one.empty:
            continue  # such as `inplace`, which no case sets
        if near := _nearest(one.name, sorted(undeclared), _NEAR_MISS) or next(longer, None):
            return f"{op.name} has no keyword `{one.name}`; did you mean `{near}`?"
        if one.default is one.empty:
            return f"`{op.name}` needs `{one.name}`, which the op does not have: it is {op.signature}"
    return ""


def _nearest(name: str, known: Iterable[str], cutoff: float) -> str | None:
    plain = {one.lower().replace("_", ""): one for one in known}
    found = difflib.get_close_matches(name.lower().replace("_", ""), plain, 1, cutoff)
    return plain[found[0]] if found else None
