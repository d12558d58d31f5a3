"""Running a model on a runtime in a worker process. Tensors travel through files, to keep memory small."""

import itertools
import tempfile
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.frameworks.onnx.model import Model
from conformance.frameworks.onnx.parts import write_part
from conformance.frameworks.onnx.stamps import restamped
from conformance.frameworks.onnx.structure import name_of
from conformance.frameworks.onnx.tensors import PLAIN_TYPES
from conformance.spec import Outcome, Port
from conformance.workers.backend import BackendSpec, Unavailable
from conformance.workers.execution import loading
from conformance.workers.onnx_sessions import run_file
from conformance.workers.pool import WorkerHung, WorkerLost, Workers, WorkerSettings, workers

# A run holds its weights and all that it exposes, so the graph is run a stretch at a time.
_FEWEST_NODES, _MOST_NODES = 4, 48
_STRETCH_BYTES = 32 << 20  # of its weights, and of its tensors if they are as large as any so far


@dataclass(frozen=True, eq=False)
class TensorFiles(Mapping[str, Array]):
    files: dict[str, Path] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Array:
        return np.load(self.files[name])

    def __contains__(self, name: object) -> bool:
        return name in self.files

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)


@dataclass(frozen=True)
class Runtime:
    """A backend's runs. One that it refuses is a skip, and one that it dies of is an error."""

    port: Port
    _pool: Workers
    _spec: BackendSpec
    _scratch: Path
    _timeout: float

    def shipped(self, model: Model, inputs: Outputs, *, optimised: bool = True) -> Outcome:
        """The file itself."""
        return self._run(model.path, inputs, model.outputs, optimised=optimised)

    def part(self, model: Model, outputs: Sequence[str], given: Outputs, *, optimised: bool) -> Outcome:
        """What makes `outputs` from the tensors `given`."""
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            names = write_part(path := Path(folder, "part.onnx"), model, outputs, given)
            return self._run(path, {name: given[name] for name in names}, outputs, optimised=optimised)

    def restamped(self, model: Model) -> Model | None:
        """As `stamps.restamped`. Run what it gives with `part`: its file still has the newer stamps."""
        probe = {"x": np.zeros(1, np.float32)}
        return restamped(
            model, lambda path: self._run(path, probe, ["y"], optimised=False).status == "ran", self._scratch
        )

    def exposed(
        self, model: Model, inputs: Outputs, stand_in: Callable[[str, Outputs], Outputs] | None = None
    ) -> Outcome:
        """Every tensor that can be shown, in the graph's order, with optimisations off.

        Where a node cannot be run, `stand_in` may give its outputs, from one's name and the tensors so far.
        """
        hidden = [name for name in model.outputs if name in model.producers and name not in model.exposable]
        shown = TensorFiles()
        troubles = dict.fromkeys(hidden, Outcome("skip", reason="it is no tensor of a type that NumPy has"))
        known: Outputs = ChainMap(shown, inputs)  # type: ignore[arg-type]
        folded: set[str] = set()
        stretches, waiting = _stretches(model, shown), list[list[str]]()
        while stretch := waiting.pop() if waiting else next(stretches, None):
            if not (names := [name for name in stretch if name not in folded]):
                continue
            needed = model.needed_for(names, known)
            made = (one for index in needed for one in model.nodes[index].output)
            lost = [one for one in made if one in troubles and one not in hidden]
            if lost:
                why = f"it reads what node {name_of(model.nodes[model.producers[lost[0]]])} did not give"
                outcome = Outcome("skip", reason=why)
            else:
                outcome = self.part(model, names, known, optimised=False)
            nodes = sorted({model.producers[name] for name in names})
            if isinstance(outcome.outputs, TensorFiles):
                shown.files.update(outcome.outputs.files)
            elif outcome.reason.startswith(_HUNG):  # each half could take as long again
                return outcome
            elif len(nodes) > 1:
                first = [name for name in names if model.producers[name] < nodes[len(nodes) // 2]]
                waiting += [names[len(first) :], first]
            elif (
                outcome.status == "skip" and not lost and (model.static - {*model.outputs}).issuperset(names)
            ):
                # It may be unable to show what it works out while loading. That stays inside later runs.
                folded = model.static - {*model.outputs}
            else:
                troubles |= dict.fromkeys(names, outcome)
                shown.files.update(self._saved(stand_in(names[0], known) if stand_in and not lost else {}))
        return Outcome("ran", shown, troubles=troubles)

    def _saved(self, tensors: Outputs) -> dict[str, Path]:
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        files = {name: folder / f"{index}.npy" for index, name in enumerate(tensors)}
        for name, file in files.items():
            np.save(file, tensors[name])
        return files

    def _run(self, path: Path, inputs: Outputs, outputs: Sequence[str], *, optimised: bool) -> Outcome:
        if odd := [name for name, one in inputs.items() if one.dtype not in PLAIN_TYPES.values()]:
            return Outcome(
                "skip", reason=f"`{odd[0]}` is {inputs[odd[0]].dtype}, which NumPy cannot hand to it"
            )
        folder, feeds = Path(tempfile.mkdtemp(dir=self._scratch)), self._saved(inputs)
        files = {name: folder / f"{index}.npy" for index, name in enumerate(outputs)}
        task = self._pool.submit(run_file, self._spec, path, optimised, feeds, files, timeout=self._timeout)
        try:
            return self._pool.result(task) or Outcome("ran", TensorFiles(files))
        except WorkerLost as error:
            return Outcome("error", reason=f"{_HUNG * isinstance(error, WorkerHung)}{error}")
        finally:
            for file in feeds.values():
                with suppress(OSError):
                    file.unlink()


_HUNG = "the run "


def _stretches(model: Model, shown: TensorFiles) -> Iterator[list[str]]:
    """Each is planned once the one before it is `shown`."""
    names: list[str] = []
    nodes, weight, largest, most = 0, 0, 1, _FEWEST_NODES
    for index, outputs in itertools.groupby(model.exposable, model.producers.__getitem__):
        own = sum(model.weights.stored[one].nbytes for one in model.reads[index] if one in model.weights)
        if names and (nodes == most or weight + own > _STRETCH_BYTES):
            yield names
            largest = max([largest, *(shown.files[one].stat().st_size for one in names if one in shown)])
            most = max(min(_STRETCH_BYTES // largest, 4 * most, _MOST_NODES), _FEWEST_NODES)
            names, nodes, weight = [], 0, 0
        names, nodes, weight = [*names, *outputs], nodes + 1, weight + own
    if names:
        yield names


@contextmanager
def onnx_runtime(spec: BackendSpec, settings: WorkerSettings, scratch: Path) -> Iterator[Runtime]:
    """Raises `Unavailable` if the backend does not load, or runs no .onnx files."""
    with workers(replace(settings, jobs=1)) as pool:
        port = loading(pool, spec)()
        if not port.runs_onnx:
            raise Unavailable(
                "it runs no .onnx files, as a file with `run_onnx(path, inputs, optimised)` does"
            )
        yield Runtime(port, pool, spec, scratch, settings.timeout)
