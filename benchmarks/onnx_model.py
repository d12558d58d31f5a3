"""`conformance model` on ResNet-50, beside Polygraphy's comparison of all outputs on the same runtime."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmarks.measuring import Contest, Cost, Growth, duration, in_fresh_process

ROUNDS = 3
_LOOK_SECONDS = 0.02


class Usage(NamedTuple):
    cost: Cost
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.cost} ({duration(self.cpu_seconds)} of CPU)"


def contests() -> Iterator[Contest]:
    with tempfile.TemporaryDirectory() as folder:
        model = _saved(resnet50(), Path(folder, "resnet50.onnx"))
        peer = [Path(sys.executable).with_name("polygraphy"), "run", model, "--onnxrt", "--onnxrt"]
        rounds = [(_judging(model), _usage(*peer, "--onnx-outputs", "mark", "all")) for _ in range(ROUNDS)]
    own, other = map(min, zip(*rounds, strict=True))
    yield Contest(
        "`conformance model -b onnxruntime` on ResNet-50",
        str(own),
        f"Polygraphy on all outputs, {other}",
        f"{own.cost.seconds / other.cost.seconds:.2f}×",
        "at most 0.5×, in no more memory",
        2 * own.cost.seconds <= other.cost.seconds and own.cost.megabytes <= other.cost.megabytes,
    )


def growth() -> Iterator[Growth]:
    with tempfile.TemporaryDirectory() as folder:
        costs = [_judging(_saved(chain(depth), Path(folder, f"{depth}.onnx"))).cost for depth in (8, 80)]
    yield Growth("`conformance model -b onnxruntime`, 16 and 160 nodes of 8 MB each", *costs)


class _Builder:
    def __init__(self) -> None:
        self.graph, self.random = onnx.GraphProto(name="seeded"), np.random.default_rng(0)

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op}{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def weight(self, *shape: int) -> str:
        values = self.random.standard_normal(shape, np.float32) / np.float32(np.sqrt(np.prod(shape[1:])))
        name = f"weight{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def conv(self, x: str, channels: int, filters: int, size: int, stride: int = 1) -> str:
        weights = self.weight(filters, channels, size, size), self.weight(filters)
        return self.node("Conv", x, *weights, pads=[size // 2] * 4, strides=[stride] * 2)

    def model(self, shape: list[int], y: str) -> onnx.ModelProto:
        self.graph.input.append(helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape))
        self.graph.output.append(helper.make_tensor_value_info(y, onnx.TensorProto.FLOAT, None))
        return helper.make_model(self.graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])


def resnet50() -> onnx.ModelProto:
    """With seeded weights, and its batch norms folded as an export has them."""
    net, channels = _Builder(), 64
    x = net.node("Relu", net.conv("x", 3, channels, 7, 2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if width > 64 and not block else 1
            y = net.node("Relu", net.conv(x, channels, width, 1))
            y = net.conv(net.node("Relu", net.conv(y, width, width, 3, stride)), width, 4 * width, 1)
            x = net.node(
                "Relu", net.node("Add", y, x if block else net.conv(x, channels, 4 * width, 1, stride))
            )
            channels = 4 * width
    x = net.node("Flatten", net.node("GlobalAveragePool", x))
    return net.model(
        [1, 3, 224, 224], net.node("Gemm", x, net.weight(1000, channels), net.weight(1000), transB=1)
    )


def chain(depth: int) -> onnx.ModelProto:
    net, x = _Builder(), "x"
    for _ in range(depth):
        x = net.node("Relu", net.conv(x, 8, 8, 1))
    return net.model([1, 8, 512, 512], x)


def _saved(model: onnx.ModelProto, path: Path) -> Path:
    path.write_bytes(model.SerializeToString())
    return path


def _judging(model: Path) -> Usage:
    return _usage(sys.executable, "-m", "conformance", "model", model, "-b", "onnxruntime")


def _usage(*command: str | Path) -> Usage:
    return in_fresh_process(_watched, command)


def _watched(command: list[str | Path]) -> Usage:
    """By the clock on two cores. The memory and the CPU time are those of all its processes together."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        start, peak, ticks = time.perf_counter(), 0, dict[str, int]()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            family = list(_family(str(process.pid)))
            peak = max(peak, sum(pages for _, pages, _ in family))
            ticks |= {pid: used for pid, _, used in family}
            time.sleep(_LOOK_SECONDS)
        seconds = time.perf_counter() - start
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    megabytes = peak * os.sysconf("SC_PAGE_SIZE") / 1e6
    return Usage(Cost(seconds, megabytes), sum(ticks.values()) / os.sysconf("SC_CLK_TCK"))


def _family(pid: str) -> Iterator[tuple[str, int, int]]:
    """The process and its descendants, each with its resident pages and its ticks of CPU time."""
    with suppress(OSError):  # it has ended meanwhile
        fields = Path("/proc", pid, "stat").read_text().rpartition(")")[2].split()
        yield pid, int(fields[21]), int(fields[11]) + int(fields[12])
        for file in Path("/proc", pid).glob("task/*/children"):
            for child in file.read_text().split():
                yield from _family(child)
