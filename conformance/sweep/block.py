"""One worker's task. It makes its own inputs and judges the outputs, so only findings leave the process."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from conformance.arrays import Array
from conformance.backends.base import Backend, BackendSpec, WorkerSpoiled
from conformance.backends.execution import explain, loaded
from conformance.backends.workers import retire_worker
from conformance.ops import Call
from conformance.ops.rounding import FLOAT16, FLOAT32, Rounding, ties
from conformance.sweep.mismatches import Mismatches, compare, merged
from conformance.sweep.staircase import staircase

# A processor is quickest within its cache; a GPU pays for every launch and transfer.
CPU_CHUNK = 1 << 20
GPU_CHUNK = 1 << 23
_ROW = np.arange(1 << 13, dtype=np.uint32)


@dataclass
class Tally:
    checked: int = 0
    skipped: int = 0
    skip_reason: str = ""
    mismatches: Mismatches = field(default_factory=dict)
    error: str = ""  # what ended the sweep early

    @property
    def wrong(self) -> int:
        return sum(one.count for ranges in self.mismatches.values() for one in ranges)

    def add(self, later: "Tally") -> None:
        self.checked += later.checked
        self.skipped += later.skipped
        self.skip_reason = self.skip_reason or later.skip_reason
        self.mismatches = merged(self.mismatches, later.mismatches)
        self.error = later.error


def span(patterns: range) -> str:
    return f"{patterns[0]:#010x}-{patterns[-1]:#010x}"


def sweep_block(spec: BackendSpec, rounding: Rounding, patterns: range) -> Tally:
    backend, tally = loaded(spec), Tally()
    for chunk in _chunks(patterns, CPU_CHUNK if backend.device.startswith(("CPU", "host")) else GPU_CHUNK):
        try:
            halves = _convert(backend, rounding, chunk)
        except NotImplementedError as error:
            tally.add(Tally(skipped=len(chunk), skip_reason=str(error) or "not implemented"))
        except WorkerSpoiled as error:
            retire_worker(str(error))
        except (Exception, SystemExit) as error:
            tally.error = f"on {span(chunk)}: {explain(error, spec)}"
            break
        else:
            tally.add(Tally(len(chunk), mismatches=compare(chunk.start, halves, staircase(rounding))))
    return tally


def _chunks(patterns: range, size: int) -> Iterator[range]:
    """A chunk has one sign and one class, so a converter that declines NaN or overflow loses only those."""
    cuts = {*patterns[::size], patterns.stop, *(edge for edge in _class_edges() if edge in patterns)}
    return itertools.starmap(range, itertools.pairwise(sorted(cuts)))


@cache
def _class_edges() -> list[int]:
    edges = 0, int(ties(FLOAT32, FLOAT16)[-1]), FLOAT32.infinity, FLOAT32.infinity + 1
    return [sign + edge for sign in (0, FLOAT32.sign_bit) for edge in edges]


def _floats(chunk: range) -> Array:
    """As the sum of a column and a row, which stay in cache: twice as quick as `arange`."""
    row_starts = np.arange(chunk.start, chunk.stop, _ROW.size).astype(np.uint32)
    return np.add.outer(row_starts, _ROW).ravel()[: len(chunk)].view(np.float32)


def _convert(backend: Backend, rounding: Rounding, chunk: range) -> Array:
    x = _floats(chunk)
    call = Call("to_float16", (x,), {"rounding": rounding})
    with np.errstate(all="ignore"):
        halves = call.named(backend.run(call)).get("output")
    if not isinstance(halves, np.ndarray):
        raise TypeError(f"to_float16 returned a {type(halves).__name__}, not a NumPy array")
    if (halves.dtype, halves.shape) != (FLOAT16.dtype, x.shape):
        raise TypeError(f"to_float16 returned {halves.dtype} {halves.shape}, not float16 {x.shape}")
    return halves.view(np.uint16)
