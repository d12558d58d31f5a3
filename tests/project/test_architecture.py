"""Imports point one way, as the table in docs/reference/architecture.md says."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "conformance"
FOUNDATIONS = {"arrays", "dialects", "documents", "errors", "files", "npy", "progress", "wording"}
TABLE_ROWS = re.findall(
    r"^\| (`.*?) \|", (ROOT / "docs/reference/architecture.md").read_text("utf-8"), re.MULTILINE
)
DEPTH = {name: depth for depth, row in enumerate(TABLE_ROWS) for name in re.findall(r"`(\w+)`", row)}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def own_imports(folder):
    for path in sorted(folder.rglob("*.py")):
        yield from ((path, name) for name in imports_of(path) if name.startswith("conformance."))


def test_a_package_imports_only_from_below():
    upward = []
    for path, name in own_imports(PACKAGE):
        importer, imported = path.relative_to(PACKAGE).parts[0].removesuffix(".py"), name.split(".")[1]
        if importer.startswith("__") or imported in FOUNDATIONS or imported == importer:
            continue
        if importer in FOUNDATIONS or DEPTH[imported] <= DEPTH[importer]:
            upward.append(f"{path.relative_to(ROOT)} imports {name}")
    assert upward == []


@pytest.mark.parametrize("package", ["bounds", "primitives", "spec", "graph", "judge", "workers", "report"])
def test_a_neutral_package_imports_no_framework(package):
    frameworks = (
        "conformance.frameworks",
        "conformance.backends",
        "conformance.jobs",
        "torch",
        "onnx",
        "cv2",
    )
    names = (name for path in (PACKAGE / package).rglob("*.py") for name in imports_of(path))
    assert [name for name in names if name.startswith(frameworks)] == []


def test_no_modules_import_each_other():
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    imported = {name: {one.rpartition(".")[0] for one in imports_of(path)} for name, path in modules.items()}
    graphlib.TopologicalSorter(imported).prepare()


@pytest.mark.parametrize("backend", ["torch", "cupy"])
def test_a_backend_shares_no_arithmetic(backend):
    allowed = (
        f"conformance.backends.{backend}.",
        "conformance.workers.backend.",
        "conformance.spec.Call",
        "conformance.spec.OPS",
        "conformance.bounds.profile.",
        *(f"conformance.{name}." for name in FOUNDATIONS - {"dialects"}),
    )
    shared = [name for _, name in own_imports(PACKAGE / "backends" / backend) if not name.startswith(allowed)]
    assert shared == []
