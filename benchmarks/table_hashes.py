"""Hash the sweep's two tables, 8.6 GB each, and compare with the hashes of F16C's and TensorRT's outputs."""

import hashlib
import json
import sys
from importlib.resources import files

import numpy as np

from conformance.frameworks.float16.rounding import FLOAT32, Rounding
from conformance.jobs.sweep.staircase import PATTERNS, staircase

PIECE = 1 << 16
KEYS: dict[Rounding, str] = {"ieee": "sha256_ieee_nearest_even", "tensorrt": "sha256_tensorrt"}


def table_hash(rounding: Rounding) -> str:
    stairs, digest = staircase(rounding), hashlib.sha256()
    for start, end, half in zip(stairs.starts, [*stairs.starts[1:], PATTERNS], stairs.halves, strict=True):
        stop = min(end, (start & FLOAT32.sign_bit) + FLOAT32.infinity + 1)  # the table leaves NaNs out
        step = np.full(min(max(stop - start, 0), PIECE), half, "<u2")
        for done in range(start, stop, PIECE):
            digest.update(step[: stop - done])
    return digest.hexdigest()


measured = json.loads((files("conformance.references") / "tensorrt" / "half_vectors.json").read_text())
for rounding, key in KEYS.items():
    found = table_hash(rounding)
    print(rounding, found)
    if found != measured["full_sweep"][key]:
        sys.exit(f"the measured hash is {measured['full_sweep'][key]}")
