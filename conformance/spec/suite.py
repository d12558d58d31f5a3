"""Suite files. Each `[[cases]]` table stands for every combination of the values that it lists."""

import hashlib
import inspect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

import msgspec

from conformance.documents import converted, read_toml
from conformance.errors import InputError
from conformance.spec import OPS, Op
from conformance.spec.case import Case
from conformance.spec.op import Size
from conformance.spec.registry import op_named

MAX_CASES = 100_000
LEFT_OUT = "default"


class _Suite(msgspec.Struct, forbid_unknown_fields=True):
    cases: list[dict[str, Any]]
    format: Literal[1] = 1


def load_cases(paths: Sequence[Path] = (), *, seed: int | None = None) -> list[Case]:
    """The built-in cases, then those of the user's suite files and folders."""
    built_in = Path(str(files("conformance.cases")))
    cases: dict[str, Case] = {}
    for root in (built_in, *paths):
        for path in _suite_files(root):
            for case in _built_in_cases(path, seed) if root is built_in else _cases_in(path, seed):
                cases.setdefault(case.id, case)
                if len(cases) > MAX_CASES:
                    raise InputError(f"{path}: past the limit of {MAX_CASES:,} cases")
    return list(cases.values())


@cache
def _built_in_cases(path: Path, seed: int | None) -> list[Case]:
    return [Case(op, given, seed, seed is None and OPS[op].source is not None) for op, given in _read(path)]


def _cases_in(path: Path, seed: int | None) -> Iterator[Case]:
    return (Case(op, given, seed) for op, given in _read(path))


def _suite_files(root: Path) -> list[Path]:
    if not root.is_dir():
        return [root]
    # Editors and macOS leave hidden namesakes beside a file.
    found = sorted(path for path in root.glob("[!.]*") if path.suffix.lower() in (".toml", *_readers()))
    if not found:
        raise InputError(f"{root}: holds no suite and no cfg")
    return found


def _readers() -> dict[str, Op]:
    return {suffix: op for op in OPS.values() for suffix in op.case_files}


def _read(path: Path) -> Iterable[tuple[str, dict[str, Any]]]:
    op = _readers().get(path.suffix.lower())
    return [(op.name, op.case_files[path.suffix.lower()](path))] if op else read_suite(path)


def read_suite(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    room = MAX_CASES  # combinations count before `pick`, since each takes time
    for number, table in enumerate(read_toml(path, _Suite).cases, start=1):
        try:
            if "op" not in table:
                raise InputError("`op` is missing")
            names = _axis("op", table.pop("op"), str)
            pick = converted("pick", table.pop("pick", MAX_CASES), Size)
            if "count" in table and all("number" in op_named(name).draw_keywords for name in names):
                count = converted("count", table.pop("count"), Size)
                table["number"] = list(range(min(count, MAX_CASES + 1)))
            for name in names:
                combinations = _combinations(op_named(name), table, room)
                room -= len(combinations)
                yield from ((name, settings) for settings in _picked(combinations, pick))
        except InputError as error:
            raise InputError(f"{path}: [[cases]] table {number}: {error}") from error


def _combinations(op: Op, table: dict[str, Any], room: int) -> list[dict[str, Any]]:
    keywords = op.draw_keywords | op.options
    types = op.setting_types
    if unknown := [name for name in table if name not in types]:
        raise InputError(f"{op.name} has no setting `{unknown[0]}`; it has {', '.join(types)}")
    axes = {name: _axis(name, values, types[name]) for name, values in table.items()}
    for name, keyword in keywords.items():
        required = keyword.default is inspect.Parameter.empty and name != "dialect"
        if required and LEFT_OUT in axes.get(name, [LEFT_OUT]):
            raise InputError(f"{op.name} needs `{name}`")
    if math.prod(map(len, axes.values())) > room:
        raise InputError(f"the file is past the limit of {MAX_CASES:,} combinations")
    return [
        {name: value for name, value in zip(axes, values, strict=True) if value != LEFT_OUT}
        for values in itertools.product(*axes.values())
    ]


def _axis(name: str, values: Any, kind: Any) -> list[Any]:
    """A list gives alternatives, unless it is itself one value, as a shape is."""
    if values == []:
        raise InputError(f"`{name}` lists no value")
    if isinstance(values, list):
        try:
            return [msgspec.convert(values, kind)]
        except msgspec.ValidationError:
            return [converted(name, value, kind) if value != LEFT_OUT else value for value in values]
    return _axis(name, [values], kind) if values == LEFT_OUT else [converted(name, values, kind)]


def _picked(combinations: list[dict[str, Any]], count: int) -> list[dict[str, Any]]:
    """Choose by hash, so that adding a value to an axis keeps most of the earlier choice."""
    if len(combinations) <= count:
        return combinations
    return sorted(combinations, key=_hash)[:count]


def _hash(settings: dict[str, Any]) -> bytes:
    return hashlib.sha256(repr(sorted(settings.items())).encode()).digest()
