"""The class hierarchies that `tree=` names."""

import re
from codecs import BOM_UTF8
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from conformance.errors import InputError
from conformance.files import read_limited
from conformance.frameworks.darknet.cfg.numbers import atoi

_ROOT = -1
_PARENT = re.compile(rb"\s*\S+\s+([+-]?\d+)")


class Tree(NamedTuple):
    group_sizes: tuple[int, ...]  # the lengths of the runs of classes that have one parent
    warning: str  # of the first line that darknet does not read as meant, if any


@dataclass(frozen=True)
class TreeFiles:
    cfg_folder: Path
    _loaded: dict[Path, Tree] = field(default_factory=dict)

    def read(self, name: str) -> Tree | None:
        """None if there is no such file."""
        # darknet looks in the working folder, which is usually the one that holds cfg/ and data/.
        for folder in (Path(), self.cfg_folder, self.cfg_folder / ".."):
            try:
                path = (folder / name).resolve()
                if path.is_file():
                    if path not in self._loaded:
                        self._loaded[path] = _parse(read_limited(path))
                    return self._loaded[path]
            except InputError:
                raise
            except (OSError, RuntimeError, ValueError):  # unreadable, a loop of links, or not a path
                continue
        return None


def _parse(content: bytes) -> Tree:
    """As bytes, since to darknet a no-break space is part of a name."""
    parents, warning = [], ""
    for number, line in enumerate(content.removeprefix(BOM_UTF8).splitlines(), start=1):
        if match := _PARENT.match(line):
            parents.append(atoi(match[1].decode()))
        elif line.strip():
            parents.append(_ROOT)
            warning = warning or f"line {number} is not one word and a number; darknet makes the class a root"
        else:
            warning = warning or f"line {number} is blank and is skipped; darknet counts it as a class"
    return Tree(tuple(len(list(run)) for _, run in groupby(parents)), warning)
