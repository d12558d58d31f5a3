"""Running the model on a backend. A worker process leaves each layer's output in a folder as it goes."""

import dataclasses
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from conformance.arrays import Array
from conformance.workers.backend import Backend, BackendSpec, Unavailable
from conformance.workers.execution import Outcome, as_array, attempt, describe, explain, loaded
from conformance.backends.user import PLACEHOLDER
from conformance.workers.pool import LOAD_TIMEOUT, WorkerLost, WorkerSettings, workers
from conformance.bounds import FLOAT32
from conformance.judge.results import Participant
from conformance.frameworks.darknet import Layer, Network
from conformance.frameworks.darknet.weights import read_weights
from conformance.jobs.model.dumps import type_misfit
from conformance.jobs.model.port import Port, Trouble
from conformance.frameworks.darknet.graph import call_for, expect_layer, sources_of, walk
from conformance.graph.layout import by_layer, misfit


@dataclass(frozen=True)
class ModelFiles:
    cfg: Path
    weights: Path
    input: Path


@dataclass(frozen=True, eq=False)
class _Folder(Mapping[int, Array]):
    path: Path

    def __getitem__(self, index: int) -> Array:
        if index not in self:
            raise KeyError(index)
        return np.load(self.path / f"{index}.npy")

    def __contains__(self, index: object) -> bool:
        return (self.path / f"{index}.npy").exists()

    def __iter__(self) -> Iterator[int]:
        return (int(file.stem) for file in self.path.glob("*.npy"))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def put(self, layer: Layer, output: Array) -> None:
        # Under another name first: a worker that runs out of time must not leave half a file.
        partial = self.path / "partial"
        with partial.open("wb") as file:
            np.save(file, output)
        partial.replace(self.path / f"{layer.index}.npy")

    @property
    def misshapen(self) -> "_Folder":
        return _Folder(self.path / "misshapen")

    def report(self, layer: Layer, status: Literal["skip", "error"], reason: str) -> None:
        (self.path / f"{layer.index}.json").write_bytes(msgspec.json.encode([status, ascii(reason)[1:-1]]))

    def troubles(self) -> dict[int, Trouble]:
        return {
            int(file.stem): Trouble(*msgspec.json.decode(file.read_bytes()))
            for file in self.path.glob("*.json")
        }


def run_backend(
    spec: BackendSpec, network: Network, files: ModelFiles, scratch: Path, settings: WorkerSettings
) -> Port:
    """Raises `Unavailable` if the backend does not load."""
    folder = _Folder(Path(tempfile.mkdtemp(dir=scratch)))
    folder.misshapen.path.mkdir()
    with workers(dataclasses.replace(settings, jobs=1)) as pool:
        try:
            info = pool.result(pool.submit(describe, spec, timeout=LOAD_TIMEOUT))
            is_whole = pool.result(pool.submit(_runs_whole_networks, spec, timeout=LOAD_TIMEOUT))
        except WorkerLost as error:
            raise Unavailable(f"loading it {error}") from error
        task = _run_whole if is_whole else _run_layers
        try:
            failure = pool.result(pool.submit(task, spec, network, files, folder, timeout=settings.timeout))
        except WorkerLost as error:
            failure = Trouble("error", str(error))
    troubles = folder.troubles()
    if failure and not is_whole and (unreached := [one for one in network.layers if one.index not in folder]):
        troubles |= {layer.index: Trouble("skip", "the backend did not get this far") for layer in unreached}
        troubles[unreached[0].index], failure = failure, None
    participant = Participant(info.name, info.version, info.device, info.profile.name)
    is_stub = any(info.remarks.get(op) == PLACEHOLDER for op in {layer.type for layer in network.layers})
    return Port(
        participant, info.profile.without_overflow(), folder, troubles, failure, folder.misshapen, is_stub
    )


def _runs_whole_networks(spec: BackendSpec) -> bool:
    return loaded(spec).run_network is not None


def _run_whole(spec: BackendSpec, network: Network, files: ModelFiles, folder: _Folder) -> Trouble | None:
    run_network = loaded(spec).run_network
    assert run_network
    x = np.load(files.input)
    try:
        outputs = by_layer(run_network(files.cfg, files.weights, x, network.dialect), network)
    except NotImplementedError as error:
        return Trouble("skip", " ".join(str(error).split()) or "not implemented")
    except (Exception, SystemExit) as error:
        return Trouble("error", explain(error, spec))
    origins: dict[int, int] = {}  # of each misshapen layer, where that shape began
    for index, returned in sorted(outputs.items()):
        layer = network.layers[index]
        shape = (len(x), *layer.result_shape)
        try:
            output = as_array(f"layer {index}", returned)
        except TypeError as error:
            folder.report(layer, "error", str(error))
            continue
        if problem := type_misfit(output.dtype):
            folder.report(layer, "error", f"its output {problem}")
        elif not (problem := misfit(output.shape, shape)):
            folder.put(layer, output.reshape(shape))
        elif inherited := [origins[source] for source in sources_of(network, layer) if source in origins]:
            origins[index] = min(inherited)
            folder.report(layer, "skip", f"it passes on the wrong shape of layer {origins[index]}")
        else:
            origins[index] = index
            folder.report(layer, "error", f"its output {problem}")
            folder.misshapen.put(layer, output)
    return None


def _run_layers(spec: BackendSpec, network: Network, files: ModelFiles, folder: _Folder) -> None:
    """Where the backend gives nothing, the reference stands in, so that later layers are still checked."""
    backend = loaded(spec)
    weights = read_weights(files.weights, network)

    def step(layer: Layer, inputs: list[Array]) -> Array:
        outcome = _attempt_layer(backend, spec, network, layer, inputs, weights[layer.index])
        if outcome.status == "ran":
            return outcome.outputs["output"]
        folder.report(layer, outcome.status, outcome.reason)
        if outcome.outputs:
            folder.misshapen.put(layer, outcome.outputs["output"])
        return expect_layer(network, layer, inputs, weights[layer.index], FLOAT32).rounded()

    for layer, output in walk(network, np.load(files.input), step):
        folder.put(layer, output)


def _attempt_layer(
    backend: Backend,
    spec: BackendSpec,
    network: Network,
    layer: Layer,
    inputs: list[Array],
    parameters: Mapping[str, Array],
) -> Outcome:
    shape = (len(inputs[0]), *layer.result_shape)
    call = call_for(network, layer, inputs, parameters)
    if layer.type not in backend.ops:
        return Outcome("skip", reason=f"it has no function {layer.type}")
    outcome = attempt(backend, spec, call)
    if outcome.status != "ran":
        return outcome
    output = next(iter(outcome.outputs.values()), None)
    if output is None:
        return Outcome("error", reason="returned nothing")
    if output.dtype != np.float32:
        return Outcome("error", reason=f"its output has the type {output.dtype}, not float32")
    if problem := misfit(output.shape, shape):
        return Outcome("error", {"output": output}, f"its output {problem}")
    return Outcome("ran", {"output": output.reshape(shape)})
