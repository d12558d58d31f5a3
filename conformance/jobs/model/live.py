"""Running a darknet model on a backend. A worker leaves each layer's output in a folder as it goes."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from conformance.arrays import Array
from conformance.frameworks.darknet import Network
from conformance.frameworks.darknet.cfg.rewriting import cfg_for
from conformance.frameworks.darknet.graph import layer_sizes, to_graph
from conformance.frameworks.darknet.module_cases import Module
from conformance.frameworks.darknet.run_network import by_layer
from conformance.frameworks.darknet.weights import read_weights
from conformance.graph.capture import Capture, Recorder
from conformance.graph.layout import misfit
from conformance.jobs.model.dumps import type_misfit
from conformance.spec import Outcome, Port
from conformance.workers.backend import BackendSpec
from conformance.workers.execution import as_array, failed, loaded, loading, run_nodes
from conformance.workers.pool import WorkerLost, WorkerSettings, workers


@dataclass(frozen=True)
class ModelFiles:
    cfg: Path
    weights: Path
    input: Path
    is_resized: bool = False

    def write(self, network: Network, x: Array) -> None:
        self.cfg.write_bytes(cfg_for(network, len(x), resized=self.is_resized).encode(errors="replace"))
        np.save(self.input, x)


@dataclass(frozen=True)
class Runner:
    """A port, ready to run. What one run gives lasts until the next."""

    port: Port
    run: Callable[[Array], Outcome | Capture]
    batch: int = 0  # if it takes only that one


@dataclass(frozen=True, eq=False)
class _Folder(Mapping[str, Array]):
    path: Path

    def __getitem__(self, name: str) -> Array:
        if name not in self:
            raise KeyError(name)
        return np.load(self.path / f"{name}.npy")

    def __contains__(self, name: object) -> bool:
        return (self.path / f"{name}.npy").exists()

    def __iter__(self) -> Iterator[str]:
        return (file.stem for file in self.path.glob("*.npy"))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def put(self, name: str, output: Array) -> None:
        # Under another name first: a worker that runs out of time must not leave half a file.
        partial = self.path / "partial"
        with partial.open("wb") as file:
            np.save(file, output)
        partial.replace(self.path / f"{name}.npy")

    def report(self, name: str, trouble: Outcome) -> None:
        (self.path / name).mkdir()
        for key, output in trouble.outputs.items():
            _Folder(self.path / name).put(key, output)
        (self.path / f"{name}.json").write_bytes(
            msgspec.json.encode([trouble.status, ascii(trouble.reason)[1:-1]])
        )

    def troubles(self) -> dict[str, Outcome]:
        reports = {file.stem: msgspec.json.decode(file.read_bytes()) for file in self.path.glob("*.json")}
        return {
            name: Outcome(status, _Folder(self.path / name), why) for name, (status, why) in reports.items()
        }


@contextmanager
def backend_runner(
    spec: BackendSpec, network: Network, files: ModelFiles, scratch: Path, settings: WorkerSettings
) -> Iterator[Runner]:
    """Raises `Unavailable` if the backend does not load."""
    with workers(replace(settings, jobs=1)) as pool:
        port = loading(pool, spec)()
        port = replace(port, profile=port.profile.without_overflow())

        def run(x: Array) -> Outcome | Capture:
            files.write(network, x)
            folder = _Folder(emptied(scratch / "tensors"))
            task = _run_whole if port.loads_files else _run_layers
            try:
                ending = pool.result(
                    pool.submit(task, spec, network, files, folder, timeout=settings.timeout)
                )
            except WorkerLost as error:
                ending = Outcome("error", reason=str(error))
            return ending if isinstance(ending, Capture) else _outcome(port, network, folder, ending)

        yield Runner(port, run)


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


def _outcome(port: Port, network: Network, folder: _Folder, failure: Outcome | None) -> Outcome:
    troubles = folder.troubles()
    unreached = [name for name in map(str, range(len(network.layers))) if name not in folder]
    if failure and not port.loads_files and unreached:
        troubles |= dict.fromkeys(unreached, Outcome("skip", reason="the backend did not get this far"))
        troubles[unreached[0]], failure = failure, None
    return failure or Outcome("ran", folder, troubles=troubles)


def _run_whole(
    spec: BackendSpec, network: Network, files: ModelFiles, folder: _Folder
) -> Outcome | Capture | None:
    run_network = loaded(spec).run_network
    assert run_network
    x = np.load(files.input)
    graph = to_graph(network, [], x)
    try:
        returned = run_network(files.cfg, files.weights, x, network.dialect)
        if isinstance(returned, Module):
            return returned.capture(x, Recorder(folder.path, layer_sizes(network, len(x))))
        outputs = by_layer(returned, network)
    except (Exception, SystemExit) as error:
        return failed(error, spec)
    origins: dict[str, int] = {}  # of each misshapen layer, where that shape began
    for index, returned in sorted(outputs.items()):
        name = str(index)
        try:
            output = as_array(f"layer {index}", returned)
        except TypeError as error:
            folder.report(name, Outcome("error", reason=str(error)))
            continue
        if problem := type_misfit(output.dtype):
            folder.report(name, Outcome("error", reason=f"its output {problem}"))
        elif not (problem := misfit(output.shape, graph.shapes[name])):
            folder.put(name, output.reshape(graph.shapes[name]))
        elif inherited := [origins[one] for one in graph.nodes[index].inputs if one in origins]:
            origins[name] = min(inherited)
            folder.report(
                name, Outcome("skip", reason=f"it passes on the wrong shape of layer {origins[name]}")
            )
        else:
            origins[name] = index
            folder.report(name, Outcome("error", {name: output}, f"its output {problem}"))
    return None


def _run_layers(spec: BackendSpec, network: Network, files: ModelFiles, folder: _Folder) -> None:
    graph = to_graph(network, read_weights(files.weights, network), np.load(files.input))
    for name, output, trouble in run_nodes(loaded(spec), spec, graph):
        if trouble:
            folder.report(name, trouble)
        folder.put(name, output)
