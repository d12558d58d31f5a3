"""Every op by name: those of the frameworks, of installed packages, and of the user's own files."""

import importlib
import inspect
import pkgutil
import re
import runpy
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from conformance.errors import InputError
from conformance.spec.op import Op, Reference
from conformance.wording import quote, suggestion

_FRAMEWORKS = "conformance.frameworks"
_ENTRY_POINT_GROUP = "conformance.ops"

REGISTERED: dict[str, Op] = {}  # so far; `OPS` first loads the rest
USER_FILES: list[Path] = []  # which define ops, and so a worker must load too


class _Ops(Mapping[str, Op]):
    _is_loading = False

    def __getitem__(self, name: str) -> Op:
        return self.loaded()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.loaded())

    def __len__(self) -> int:
        return len(self.loaded())

    def loaded(self) -> dict[str, Op]:
        if not self._is_loading:
            self._is_loading = True
            import_from_frameworks("ops")
            for entry in entry_points(group=_ENTRY_POINT_GROUP):
                _run(entry.value, entry.load)
        return REGISTERED


OPS = _Ops()


@cache
def import_from_frameworks(part: str) -> None:
    """Import every module of each framework's package of that name, which registers what they define."""
    for folder in sorted(Path(importlib.import_module(_FRAMEWORKS).__path__[0]).glob(f"*/{part}")):
        for module in pkgutil.walk_packages([str(folder)], f"{_FRAMEWORKS}.{folder.parent.name}.{part}."):
            importlib.import_module(module.name)


def op(name: str | None = None, **traits: Any) -> Callable[[Reference], Reference]:
    """Register a reference as an op, by default under the function's name. `traits` are fields of `Op`."""
    if callable(name):
        raise InputError(f'give the op a name, as in @op("acme.{name.__name__}")')

    def register(reference: Reference) -> Reference:
        new = Op(name or reference.__name__, reference, **traits)
        if not reference.__module__.startswith(_FRAMEWORKS):
            _admit(new)
        REGISTERED[new.name] = new
        return reference

    return register


def _admit(new: Op) -> None:
    if not re.fullmatch(r"[A-Za-z]\w*(\.\w+)*", new.name, re.ASCII):
        raise InputError(f"{quote(new.name)} is no name for an op: use words joined by dots")
    for old in OPS.values():
        # One definition may run twice, when a backend file imports the file of its op.
        if (old.name == new.name or old.function == new.function) and _place(old) != _place(new):
            raise InputError(
                f"there is already an op {old.name}; give yours another name, as in acme.{new.name}"
            )
    new.check()
    file, _ = _place(new)
    if file.is_file() and file not in USER_FILES and new.reference.__module__ != "__main__":
        USER_FILES.append(file)


def _place(one: Op) -> tuple[Path, int]:
    code = inspect.unwrap(one.reference).__code__
    return Path(code.co_filename).resolve(), code.co_firstlineno


def load_op_files(paths: Iterable[Path]) -> None:
    OPS.loaded()
    for path in paths:
        if (real := path.resolve()) not in USER_FILES:
            sys.path.append(str(real.parent))
            _run(str(path), lambda: runpy.run_path(str(real)))


def _run(source: str, load: Callable[[], object]) -> None:
    try:
        load()
    except Exception as error:
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise InputError(f"cannot load the ops of {source}: {kind}{error}") from error


def op_named(name: str) -> Op:
    if name not in OPS:
        namesakes = [one for one in OPS if one.endswith(f".{name}")]
        hint = f"; did you mean {' or '.join(namesakes)}?" if namesakes else suggestion(name, OPS)
        hint = hint or "; `conformance list` names the ops, and --ops FILE adds yours"
        raise InputError(f"unknown op {quote(name)}{hint}")
    return OPS[name]
