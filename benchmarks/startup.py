"""The commands that should answer at once, beside importing NumPy."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Contest, Cost, Growth, conformance, duration, python
from benchmarks.model import YOLOV3

ROUNDS = 10


def contests() -> Iterator[Contest]:
    peer = python("-c", "import numpy", rounds=ROUNDS).seconds
    for work, words in {"`conformance cfg` on yolov3": ["cfg", YOLOV3], "`--help`": ["--help"]}.items():
        ours = conformance(*words, rounds=ROUNDS).seconds
        yield Contest(
            work,
            duration(ours),
            f'`python -c "import numpy"`, {duration(peer)}',
            f"{ours / peer:.1f}×",
            "at most 3×",
            ours <= 3 * peer,
        )


def growth() -> Iterator[Growth]:
    yield Growth("`conformance cfg`, 100 and 1,000 layers", cost(100), cost(1_000))


def cost(layers: int) -> Cost:
    layer = "[convolutional]\nfilters=8\nsize=3\npad=1\nactivation=leaky\n"
    with tempfile.TemporaryDirectory() as folder:
        cfg = Path(folder, "deep.cfg")
        cfg.write_text("[net]\nwidth=32\nheight=32\nchannels=3\n" + layers * layer)
        return conformance("cfg", cfg, rounds=ROUNDS)
