"""`conformance model` on yolov3 at 416, as a ratio to the forward pass of Debian's darknet.

python benchmarks/model.py [CFG [SIDE]]

NumPy is held to one thread, like darknet. Whole commands are timed by the clock, so the machine must be idle.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from conformance.backends.darknet import DEBIAN_LIBRARY
from conformance.backends.darknet.library import Library
from conformance.bounds import FLOAT32
from conformance.compare.results import Participant
from conformance.darknet import read_network
from conformance.darknet.weights import read_weights
from conformance.model.dumps import open_dump
from conformance.model.judge import Model, judge
from conformance.model.port import Port

FILES = ("model.cfg", "model.weights", "--input", "input.npy")


def command(folder: Path, *arguments: str) -> tuple[float, float]:
    """The seconds on the clock, and the largest process's memory in GB."""
    start = time.perf_counter()
    words = [sys.executable, "-m", "conformance", "model", *arguments]
    process = subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def darknet_forward(folder: Path) -> tuple[float, float]:
    """CPU seconds and seconds on the clock. It leaves darknet's outputs in a dump."""
    library = Library(DEBIAN_LIBRARY)
    network = library.load(folder / "model.cfg", folder / "model.weights")
    x = np.load(folder / "input.npy")
    start, clock = time.process_time(), time.perf_counter()
    library.predict(network, x)
    seconds = time.process_time() - start, time.perf_counter() - clock
    outputs = {str(index): library.output(layer) for index, layer in enumerate(library.layers(network))}
    np.savez(folder / "darknet.npz", **outputs)
    return seconds


def judging(folder: Path) -> float:
    """The reference, its bounds and the comparison of every layer."""
    network = read_network(folder / "model.cfg")
    weights = folder / "model.weights"
    model = Model("model", network, read_weights(weights, network), weights, np.load(folder / "input.npy"))
    outputs = dict(open_dump(folder / "darknet.npz", network, 1))
    start = time.process_time()
    rows = list(judge(model, Port(Participant("darknet", "", "", ""), FLOAT32.flushing(), outputs)))
    assert {row.status for row in rows} == {"pass"}
    return time.process_time() - start


def main(cfg: str = "/usr/share/darknet/cfg/yolov3.cfg", side: str = "416") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        seeding, _ = command(folder, str(Path(cfg).resolve()), "--size", side, "--save-inputs", ".")
        # Before this process grows, since a child's peak starts from its parent's.
        whole, memory = command(folder, *FILES, "-b", "torch")
        forward, forward_clock = darknet_forward(folder)
        judged = judging(folder)
    print(f"darknet's forward pass            {forward:5.1f} s of CPU, {forward_clock:.1f} s on the clock")
    print(f"reference, bounds and comparison  {judged:5.1f} s of CPU  {judged / forward:.2f}x")
    print(f"the command with -b torch         {whole:5.1f} s  {whole / forward_clock:.2f}x  {memory:.2f} GB")
    print(f"a command that only seeds weights {seeding:5.1f} s  {seeding / forward_clock:.2f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
