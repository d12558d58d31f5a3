"""The class hierarchies that `tree=` names."""

from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from conformance.darknet.numbers import atoi
from conformance.errors import InputError
from conformance.files import read_limited

_ROOT = -1


@dataclass(frozen=True)
class TreeFiles:
    cfg_folder: Path
    _loaded: dict[Path, tuple[int, ...]] = field(default_factory=dict)

    def group_sizes(self, name: str) -> tuple[int, ...] | None:
        """The lengths of the runs of classes that have one parent, or None if there is no such file."""
        # darknet looks in the working folder, which is usually the one that holds cfg/ and data/.
        for folder in (Path(), self.cfg_folder, self.cfg_folder / ".."):
            try:
                path = (folder / name).resolve()
                if path.is_file():
                    if path not in self._loaded:
                        self._loaded[path] = _group_sizes(read_limited(path))
                    return self._loaded[path]
            except InputError:
                raise
            except (OSError, RuntimeError, ValueError):  # unreadable, a loop of links, or not a path
                continue
        return None


def _group_sizes(content: bytes) -> tuple[int, ...]:
    rows = (line.split() for line in content.decode(errors="replace").splitlines())
    parents = (atoi(row[1]) if len(row) > 1 else _ROOT for row in rows if row)
    return tuple(len(list(run)) for _, run in groupby(parents))
