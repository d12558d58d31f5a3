"""How outcomes leave a backend's process: through files, so that a crash loses none that came before it."""

import pickle
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from conformance.arrays import Array, Outputs
from conformance.spec import Outcome

_LARGE_ELEMENTS = 1 << 14


@dataclass(frozen=True, eq=False)
class Spooled(Mapping[str, Array]):
    """Outputs that stay in a file, so that they reach a judge without passing through the main process."""

    path: Path

    @cached_property
    def _outputs(self) -> Outputs:
        with self.path.open("rb") as file:
            outputs: Outputs = pickle.load(file)
        return outputs

    def __getitem__(self, name: str) -> Array:
        return self._outputs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._outputs)

    def __len__(self) -> int:
        return len(self._outputs)

    def __reduce__(self) -> tuple[Any, ...]:
        return Spooled, (self.path,)


def write_entry(journal: BinaryIO, outcome: Outcome, spool: Path | None) -> None:
    if spool and sum(output.size for output in outcome.outputs.values()) > _LARGE_ELEMENTS:
        with tempfile.NamedTemporaryFile(dir=spool, delete=False) as file:
            pickle.dump(outcome.outputs, file, pickle.HIGHEST_PROTOCOL)
        shapes = {name: output.shape for name, output in outcome.outputs.items()}
        outcome = replace(outcome, outputs=Spooled(Path(file.name)), shapes=shapes)
    pickle.dump(outcome, journal, pickle.HIGHEST_PROTOCOL)
    journal.flush()


def take_entries(journal: Path) -> list[Outcome]:
    outcomes = []
    # A worker may be killed before it opens the file, or in the middle of an entry.
    with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError), journal.open("rb") as file:
        while True:
            outcomes.append(pickle.load(file))
    journal.unlink(missing_ok=True)
    return outcomes


def without_spooled(outcome: Outcome) -> Outcome:
    if not isinstance(outcome.outputs, Spooled):
        return outcome
    outcome.outputs.path.unlink()
    return replace(outcome, outputs={}, slack=None)
