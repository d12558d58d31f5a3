"""Audit a yolov3-sized weights file, against NumPy reading it and casting it. The target is at most 5×."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from conformance.darknet import read_network

ROUNDS = 3
# 62 million weights, the largest tensor of 4.7 million, as in yolov3.
CFG = "[net]\nwidth=13\nheight=13\nchannels=512\n" + 12 * "".join(
    f"[convolutional]\nbatch_normalize=1\nfilters={filters}\nsize={size}\npad=1\n"
    for filters, size in [(1024, 3), (512, 1)]
)


def write_weights(cfg: Path, path: Path) -> None:
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        np.array([0, 2, 0, 0, 0], "<i4").tofile(file)
        for layer in read_network(cfg).layers:
            for tensor in layer.tensors:
                # Few of these are subnormal as halves, which would slow NumPy's cast and flatter the audit.
                values = 0.1 * random.standard_normal(tensor.size, np.float32)
                (values if tensor.name == "weights" else values + 1).tofile(file)


def time_numpy(path: Path) -> float:
    start = time.process_time()
    np.fromfile(path, np.float32, offset=20).astype(np.float16)
    return time.process_time() - start


def time_audit(cfg: Path, path: Path) -> tuple[float, float]:
    """CPU seconds of the whole command, start-up included, and its peak memory in MB."""
    command = [sys.executable, "-m", "conformance", "weights", str(path), "--cfg", str(cfg)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


with tempfile.TemporaryDirectory() as folder:
    cfg, path = Path(folder, "net.cfg"), Path(folder, "net.weights")
    cfg.write_text(CFG)
    write_weights(cfg, path)
    # The audits go first: a child starts with its parent's peak memory.
    audit, memory = min(time_audit(cfg, path) for _ in range(ROUNDS))
    peer = min(time_numpy(path) for _ in range(ROUNDS))
    print(f"{path.stat().st_size / 1e6:.0f} MB file, CPU time, best of {ROUNDS}")
    print(f"NumPy {peer:.2f} s; audit {audit:.2f} s in {memory:.0f} MB; ratio {audit / peer:.1f}")
