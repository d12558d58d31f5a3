"""The golden file: one op's recorded outputs in safetensors, with provenance and a checksum."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from conformance.arrays import Outputs
from conformance.documents import later_format
from conformance.files import write_atomically

# One key only: safetensors writes several in a different order each time.
_METADATA_KEY = "conformance"
GOLDEN_MARK = b'{"__metadata__":{"conformance":'


class GoldenError(Exception):
    """A golden is missing, corrupt or stale."""


class Provenance(msgspec.Struct, frozen=True):
    program: str
    version: str
    device: str
    date: str
    profile: str
    remark: str = ""  # says so if the program was patched


class Entry(msgspec.Struct, frozen=True):
    digest: str  # of the case's inputs and options
    # `skip`: the program cannot run this case. `error`: it tried and failed.
    status: Literal["ran", "skip", "error"] = "ran"
    reason: str = ""


class _Metadata(msgspec.Struct):
    format: Literal[1]
    provenance: Provenance
    cases: dict[str, Entry]
    sha256: str


@dataclass(frozen=True)
class Recording:
    provenance: Provenance
    entries: dict[str, Entry]  # by case id
    outputs: dict[str, Outputs]  # by digest


def write_recording(path: Path, recording: Recording) -> None:
    # safetensors scrambles an array that is not contiguous.
    tensors = {
        f"{digest}/{name}": np.array(output, order="C")
        for digest, outputs in recording.outputs.items()
        for name, output in outputs.items()
    }
    entries = dict(sorted(recording.entries.items()))
    metadata = _Metadata(1, recording.provenance, entries, _checksum(recording.provenance, entries, tensors))
    write_atomically(
        path, safetensors.numpy.save(tensors, {_METADATA_KEY: msgspec.json.encode(metadata).decode()})
    )


def read_recording(path: Path) -> Recording:
    name = f"{path.parent.name}/{path.name}"
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = msgspec.json.decode((file.metadata() or {}).get(_METADATA_KEY, "{}"), type=_Metadata)
            keys = file.keys()
            if any(file.get_slice(key).get_dtype() == "BF16" for key in keys):
                import ml_dtypes  # noqa: F401 (it tells NumPy of the type, and takes a second to load)
            tensors = {key: file.get_tensor(key) for key in keys}
    except FileNotFoundError as error:
        raise GoldenError(f"the golden file {name} is missing") from error
    except (OSError, safetensors.SafetensorError, msgspec.DecodeError, TypeError) as error:
        if later := later_format(error):
            raise GoldenError(f"the golden file {name} cannot be read: {later}") from error
        raise GoldenError(f"the golden file {name} is corrupt: {error}") from error
    if metadata.sha256 != _checksum(metadata.provenance, metadata.cases, tensors):
        raise GoldenError(f"the golden file {name} is corrupt: its checksum does not match")
    outputs: dict[str, Any] = {}
    for key, tensor in tensors.items():
        digest, _, output = key.partition("/")
        outputs.setdefault(digest, {})[output] = tensor
    return Recording(metadata.provenance, metadata.cases, outputs)


def _checksum(provenance: Provenance, entries: dict[str, Entry], tensors: Outputs) -> str:
    checksum = hashlib.sha256(msgspec.json.encode([provenance, entries]))
    for key, tensor in sorted(tensors.items()):
        checksum.update(f"{key}{tensor.dtype}{tensor.shape}".encode())
        checksum.update(tensor.tobytes())
    return checksum.hexdigest()
