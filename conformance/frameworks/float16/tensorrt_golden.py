"""`golden:tensorrt`. The parser cannot be run from here, so its answers are looked up among measured ones."""

from pathlib import Path

import numpy as np

from conformance.arrays import Outputs
from conformance.errors import InputError
from conformance.spec.goldens import GoldenError, Provenance
from conformance.spec import Call
from conformance.frameworks.float16.tensorrt_vectors import read_vectors


def look_up(call: Call, references: Path) -> tuple[Provenance, Outputs]:
    try:
        vectors = read_vectors(references)
    except InputError as error:
        raise GoldenError(str(error)) from error
    measured = dict(zip(vectors.floats.view(np.uint32).tolist(), vectors.halves, strict=True))
    (x,) = call.inputs
    patterns = x.view(np.uint32).ravel().tolist()
    if not measured.keys() >= set(patterns):
        raise GoldenError("the golden is stale: TensorRT was not measured on these inputs")
    origin = vectors.origin
    provenance = Provenance(
        origin.repo, f"{origin.branch} {origin.commit[:8]}", origin.platform, "", "float32"
    )
    return provenance, {"output": np.array([measured[bits] for bits in patterns]).reshape(x.shape)}
