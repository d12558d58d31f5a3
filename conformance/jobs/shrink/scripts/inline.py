"""Copying this package's functions into a script, with all that they use."""

import ast
import importlib
import inspect
from collections.abc import Iterator

_PACKAGE = "conformance"


def source_lines(module: str, *names: str) -> list[str]:
    """Imports and definitions, each after those that it needs."""
    found: dict[str, str] = {}
    for name in names:
        _collect(module, name, found, set())
    return ["from __future__ import annotations", *dict.fromkeys(found.values())]


def _collect(module: str, name: str, found: dict[str, str], visiting: set[tuple[str, str]]) -> None:
    if (module, name) in visiting:
        return
    visiting.add((module, name))
    source = inspect.getsource(importlib.import_module(module))
    for node in ast.parse(source).body:
        if name not in _defined(node):
            continue
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith(_PACKAGE):
            _collect(node.module, name, found, visiting)
            continue
        for used in _used(node):
            _collect(module, used, found, visiting)
        text = ast.unparse(node) + "\n" * isinstance(node, ast.FunctionDef | ast.ClassDef)
        if found.setdefault(name, text) != text and not isinstance(node, ast.Import | ast.ImportFrom):
            raise NotImplementedError(f"two modules define {name}")


def _defined(node: ast.stmt) -> list[str]:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.AnnAssign(target=ast.Name(id=name)):
            return [name]
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return [(alias.asname or alias.name).split(".")[0] for alias in aliases]
        case ast.Assign(targets=targets):
            return [one.id for target in targets for one in ast.walk(target) if isinstance(one, ast.Name)]
    return []


def _used(node: ast.AST) -> Iterator[str]:
    """The names that running the node reads; annotations are never evaluated."""
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        yield node.id
    for field, value in ast.iter_fields(node):
        if field not in ("annotation", "returns"):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from _used(child)
