"""Audit a yolov3-sized weights file, against NumPy reading it and casting it. The target is at most 5×."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import conformance, cpu_seconds
from conformance.frameworks.darknet import read_network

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


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        cfg, path = Path(folder, "net.cfg"), Path(folder, "net.weights")
        cfg.write_text(CFG)
        write_weights(cfg, path)
        audit = conformance("weights", path, "--cfg", cfg, rounds=ROUNDS, by_cpu=True)
        peer = cpu_seconds(lambda: np.fromfile(path, np.float32, offset=20).astype(np.float16), ROUNDS)
        print(f"{path.stat().st_size / 1e6:.0f} MB file, CPU time, best of {ROUNDS}")
        print(f"NumPy {peer:.2f} s; audit {audit}; ratio {audit.seconds / peer:.1f}")


if __name__ == "__main__":
    main()
