"""Converted models as ports: an .onnx file in ONNX Runtime, and a .param file in ncnn."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.errors import InputError
from conformance.files import open_regular, read_limited
from conformance.frameworks.darknet import Network
from conformance.frameworks.darknet.graph import layer_sizes
from conformance.graph.capture import QUANTISED, Capture, Recorder
from conformance.jobs.model.live import Runner, emptied
from conformance.spec import Outcome
from conformance.wording import listed, quote
from conformance.workers.backend import BackendSpec, Unavailable
from conformance.workers.execution import failed, loading
from conformance.workers.pool import WorkerLost, WorkerSettings, workers

if TYPE_CHECKING:
    from conformance.frameworks.onnx.model import Model
    from conformance.frameworks.onnx.running import Runtime

_ONNX_FLOATS = {1: "float32", 10: "float16", 11: "float64"}
_ONNX_HALVES = {10: "float16", 16: "bfloat16"}
_QUANTISING = re.compile("Quantize|QLinear|Integer|QGemm|NBits")
_OLD_OPSETS = (17, 12)  # the last before Split, and before Squeeze and its kin, changed their form
_NCNN_MAGIC = "7767517"
_AS_MODULE = "give -b with a file whose run_network(cfg, weights) returns the module"
_AS_DUMP = "run it yourself, and give its outputs as an .npz or a folder of .npy files"
_NOT_RUN = {
    ".py": "give it with -b",
    **dict.fromkeys((".pt", ".pth", ".ckpt", ".torchscript"), _AS_MODULE),
    **dict.fromkeys((".engine", ".trt", ".plan", ".rknn", ".tflite", ".pb", ".h5", ".xml"), _AS_DUMP),
    **dict.fromkeys((".mlmodel", ".mlpackage", ".mlmodelc", ".caffemodel", ".mnn", ".hef"), _AS_DUMP),
}


def require_runnable(path: Path) -> None:
    """Refuses a model in a form that --against does not run, which would be misread as a dump."""
    remedy = _NOT_RUN.get(path.suffix.lower())
    if path.suffix.lower() == ".bin" and path.with_suffix(".param").exists():
        remedy = f"give {path.with_suffix('.param').name}"
    if remedy:
        raise InputError(f"{path}: --against runs only .onnx and ncnn .param files; {remedy}")


@contextmanager
def onnx_runner(path: Path, network: Network, scratch: Path, settings: WorkerSettings) -> Iterator[Runner]:
    from conformance.frameworks.onnx.model import read_model
    from conformance.frameworks.onnx.running import onnx_runtime

    model = read_model(path)
    name, dtype, is_nhwc, batch = _onnx_input(model, network)
    shown, arithmetic = _shown(model), _arithmetic(model)
    with (
        _refused(path, "onnxruntime"),
        onnx_runtime(BackendSpec("onnxruntime"), settings, emptied(scratch / "tensors")) as runtime,
    ):
        runnable = model

        def run(x: Array) -> Capture | Outcome:
            nonlocal runnable
            emptied(scratch / "tensors")
            with np.errstate(all="ignore"):
                inputs = {name: np.ascontiguousarray(np.moveaxis(x, 1, -1) if is_nhwc else x, dtype)}
            if runnable is model:
                runnable, shipped = _loadable(runtime, model, inputs)
            else:
                shipped = runtime.part(runnable, model.outputs, inputs, optimised=True)
            if shipped.status == "skip":
                raise InputError(f"{path}: {shipped.reason}")
            exposed = runtime.exposed(runnable, inputs) if shipped.status == "ran" else shipped
            if exposed.status != "ran":
                return exposed
            tensors = exposed.outputs
            shapes = {one: tensors[one].shape for one in shown if one in tensors}
            outputs: Outputs = {one: tensors.get(one, own) for one, own in shipped.outputs.items()}
            remark = f"as opset {runnable.opset}, since ONNX Runtime refuses the file's newer stamps" * (
                runnable is not model
            )
            return Capture(shapes, tensors.__getitem__, outputs, dict(shipped.outputs), arithmetic, remark)

        version = f"onnxruntime {runtime.port.version}"
        yield Runner(
            replace(runtime.port, name=path.name, version=version, promised=frozenset(), loads_files=True),
            run,
            batch,
        )


def _loadable(runtime: "Runtime", model: "Model", inputs: Outputs) -> tuple["Model", Outcome]:
    """The model and its run. A converter may stamp the newest opset on nodes that it wrote for an old one."""
    shipped = runtime.shipped(model, inputs)
    if shipped.status != "skip" or not (newest := runtime.restamped(model)):
        return model, shipped
    for opset in (newest.opset, *(one for one in _OLD_OPSETS if one < newest.opset)):
        older = replace(newest, header=deepcopy(newest.header))
        next(one for one in older.header.opset_import if not one.domain).version = opset
        if (ran := runtime.part(older, model.outputs, inputs, optimised=True)).status != "skip":
            return older, ran
    return model, shipped


def _onnx_input(model: "Model", network: Network) -> tuple[str, str, bool, int]:
    """Its name and type, whether it is NHWC, and its batch if that is fixed."""
    if len(model.inputs) != 1:
        names = listed([quote(name) for name in model.inputs], 4) or "none"
        raise InputError(f"{model.path}: a darknet model has one input, and this has {names}")
    ((name, declared),) = model.inputs.items()
    if model.types[name] not in _ONNX_FLOATS:
        raise InputError(
            f"{model.path}: its input {quote(name)} is not of floats; give a dump of its tensors instead"
        )
    wanted = network.input_shape
    batch, *dims = [max(one.dim_value, 0) for one in declared.type.tensor_type.shape.dim] or [0, *wanted]
    is_nhwc = len(dims) == 3 and not _fits(dims, wanted) and (dims[2] == wanted[0] != dims[0])
    _require_fit(model.path, [dims[2], *dims[:2]] if is_nhwc else dims, network)
    return name, _ONNX_FLOATS[model.types[name]], is_nhwc, batch


def _fits(dims: Sequence[int], wanted: Sequence[int]) -> bool:
    return len(dims) == len(wanted) and all(size in (0, own) for size, own in zip(dims, wanted, strict=True))


def _require_fit(path: Path, dims: Sequence[int], network: Network) -> None:
    wanted = network.input_shape
    if not _fits(dims, wanted):
        takes, has = ("x".join(str(size or "?") for size in one) for one in (dims, wanted))
        is_resizable = len(dims) == len(wanted) == 3 and dims[0] in (0, wanted[0])
        hint = f"; give --size {dims[2] or wanted[2]}x{dims[1] or wanted[1]}" if is_resizable else ""
        raise InputError(f"{path}: takes an input of {takes}, and the cfg one of {has}{hint}")


def _shown(model: "Model") -> list[str]:
    """Its float tensors, but for those that are read only once they are quantised."""
    readers: dict[str, set[str]] = {}
    for node, read in zip(model.nodes, model.reads, strict=True):
        for name in read:
            readers.setdefault(name, set()).add(node.op_type)
    return [
        name
        for name in model.exposable
        if name not in model.static
        and model.types[name] in (0, *_ONNX_FLOATS)
        and (readers.get(name) != {"QuantizeLinear"} or name in model.outputs)
    ]


def _arithmetic(model: "Model") -> str:
    if any(_QUANTISING.search(node.op_type) for node in model.nodes):
        return QUANTISED
    types = set(model.types.values())
    return next((name for number, name in reversed(_ONNX_HALVES.items()) if number in types), "float32")


@contextmanager
def ncnn_runner(path: Path, network: Network, scratch: Path, settings: WorkerSettings) -> Iterator[Runner]:
    text = read_limited(path).decode("utf-8-sig", "replace")
    if text.split()[:1] != [_NCNN_MAGIC]:
        raise InputError(f"{path}: not an ncnn .param file, which begins with {_NCNN_MAGIC}")
    if not path.with_suffix(".bin").exists():
        raise InputError(f"{path}: its weights, {path.with_suffix('.bin').name}, are not beside it")
    open_regular(path.with_suffix(".bin")).close()
    sizes = dict(
        re.findall(r"\s([012])=([0-9]{1,9})\b", "".join(re.findall(r"^\s*Input\s.*", text, re.MULTILINE)[:1]))
    )
    _require_fit(path, [int(sizes.get(key, 0)) for key in "210"[3 - len(network.input_shape) :]], network)
    spec = BackendSpec("ncnn")
    with _refused(path, "ncnn"), workers(replace(settings, jobs=1)) as pool:
        port = loading(pool, spec)()

        def run(x: Array) -> Capture | Outcome:
            recorder = Recorder(emptied(scratch / "tensors"), layer_sizes(network, len(x)))
            try:
                return pool.result(pool.submit(_run_ncnn, spec, path, x, recorder, timeout=settings.timeout))
            except WorkerLost as error:
                return Outcome("error", reason=str(error))

        yield Runner(
            replace(
                port, name=path.name, version=f"ncnn {port.version}", promised=frozenset(), loads_files=True
            ),
            run,
            1,
        )


def _run_ncnn(spec: BackendSpec, path: Path, x: Array, recorder: Recorder) -> Capture | Outcome:
    from conformance.backends.ncnn.models import capture_model

    try:
        return capture_model(path, x, recorder)
    except RuntimeError as error:
        return failed(error, spec)


@contextmanager
def _refused(path: Path, extra: str) -> Iterator[None]:
    try:
        yield
    except Unavailable as error:
        raise InputError(f"{path}: cannot be run, as {error}; install the extra `{extra}`") from error


RUNNERS = {".onnx": onnx_runner, ".param": ncnn_runner}
