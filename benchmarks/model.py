"""`conformance model` on yolov3, beside the forward pass of Debian's darknet, which has one thread."""

import math
import os
import tempfile
import timeit
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measuring import (
    Contest,
    Cost,
    Growth,
    conformance,
    cpu_seconds,
    duration,
    in_fresh_process,
    peak_megabytes,
)
from conformance.backends.darknet import DEBIAN_LIBRARY
from conformance.backends.darknet.library import Library
from conformance.bounds import FLOAT32
from conformance.frameworks.darknet import read_network
from conformance.frameworks.darknet.graph import to_graph
from conformance.frameworks.darknet.weights import read_weights
from conformance.graph import Graph
from conformance.jobs.model.dumps import open_dump
from conformance.judge.judge import judge
from conformance.spec.port import Outcome, Port

YOLOV3 = Path("/usr/share/darknet/cfg/yolov3.cfg")
ROUNDS = 3


def contests() -> Iterator[Contest]:
    with seeded_model(416) as folder:
        forward = in_fresh_process(darknet_forward, folder)
        judged, products = in_fresh_process(judging, folder)
        whole = whole_command(folder, ROUNDS)
    yield Contest(
        "yolov3 at 416: reference, bounds and comparison",
        str(judged),
        f"its two matrix products alone, {duration(products)}",
        f"{judged.seconds / products:.2f}×",
        "at most 1.3×, under 1.5 GB",
        judged.seconds <= 1.3 * products and judged.megabytes < 1500,
    )
    yield Contest(
        "`conformance model -b torch` on it",
        duration(whole.seconds),
        f"darknet's forward pass, {duration(forward)}",
        f"{whole.seconds / forward:.2f}×",
        "at most 0.9×",
        whole.seconds <= 0.9 * forward,
    )


def growth() -> Iterator[Growth]:
    costs = []
    for side in (416, 1312):
        with seeded_model(side) as folder:
            costs.append(whole_command(folder, rounds=1))
    yield Growth("`conformance model -b torch`, yolov3 at 416 and 1312", *costs)


@contextmanager
def seeded_model(side: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        conformance("model", YOLOV3, "--size", str(side), "--save-inputs", folder)
        yield Path(folder)


def whole_command(folder: Path, rounds: int) -> Cost:
    files = (folder / "model.cfg", folder / "model.weights", "--input", folder / "input.npy")
    return conformance("model", *files, "-b", "torch", rounds=rounds)


def darknet_forward(folder: Path) -> float:
    """It leaves darknet's outputs in a dump."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # darknet lists the layers there
    library = Library(DEBIAN_LIBRARY)
    network = library.load(folder / "model.cfg", folder / "model.weights")
    x = np.load(folder / "input.npy")
    seconds = min(timeit.repeat(lambda: library.predict(network, x), repeat=ROUNDS, number=1))
    outputs = {str(index): library.output(layer) for index, layer in enumerate(library.layers(network))}
    np.savez(folder / "darknet.npz", **outputs)
    return seconds


def judging(folder: Path) -> tuple[Cost, float]:
    """With the time of its matrix products. The memory includes the weights and all of darknet's outputs."""
    network = read_network(folder / "model.cfg")
    weights = folder / "model.weights"
    model = to_graph(network, read_weights(weights, network), np.load(folder / "input.npy"))
    outputs = dict(open_dump(folder / "darknet.npz", network, 1))
    port = Port("darknet", profile=FLOAT32.flushing())

    def judge_every_layer() -> None:
        assert [row.status for row, _ in judge("", model, port, Outcome("ran", outputs))] == ["pass"] * len(
            network.layers
        )

    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # so that it takes one thread
    return Cost(cpu_seconds(judge_every_layer, ROUNDS), peak_megabytes()), product_seconds(model)


def product_seconds(model: Graph) -> float:
    """Each convolution's product in float64 and in float32, on operands that are already laid out."""
    seconds = 0.0
    for node in (node for node in model.nodes if node.op == "convolutional"):
        filters, *window = model.constants[node.inputs[1]].shape
        terms, positions = math.prod(window), math.prod(model.shapes[node.outputs[0]][2:])
        for dtype in (np.float64, np.float32):
            weights, columns = np.ones((filters, terms), dtype), np.ones((terms, positions), dtype)
            sums = np.empty((filters, positions), dtype)
            seconds += cpu_seconds(partial(np.matmul, weights, columns, out=sums), ROUNDS)
    return seconds
