"""One worker's task. It makes its own inputs and judges the outputs, so only findings leave the process."""

from dataclasses import dataclass, field, replace

import numpy as np

from conformance.arrays import Array
from conformance.frameworks.float16.rounding import FLOAT16, Rounding
from conformance.jobs.sweep.classes import by_class
from conformance.jobs.sweep.layouts import Layout, Misplaced, aligned, try_layouts
from conformance.jobs.sweep.mismatches import Mismatches, compare, merged
from conformance.jobs.sweep.staircase import staircase
from conformance.spec import Call
from conformance.workers.backend import Backend, BackendSpec, WorkerSpoiled
from conformance.workers.execution import explain, loaded
from conformance.workers.pool import retire_worker

BLOCK = 1 << 25
# A processor is quickest within its cache; a GPU pays for every launch and transfer.
CPU_CHUNK = 1 << 20
GPU_CHUNK = 1 << 23
_ROW = np.arange(1 << 13, dtype=np.uint32)


@dataclass
class Tally:
    converted: list[range] = field(default_factory=list)
    declined: list[range] = field(default_factory=list)
    skip_reason: str = ""
    mismatches: Mismatches = field(default_factory=dict)
    misplaced: dict[str, Misplaced] = field(default_factory=dict)  # by kind
    odd_calls: int = 0  # short, odd or unaligned ones that were answered
    odd_calls_declined: int = 0
    error: str = ""  # what ended the sweep early
    error_patterns: range = range(0)

    @property
    def checked(self) -> int:
        return sum(map(len, self.converted))

    @property
    def skipped(self) -> int:
        return sum(map(len, self.declined))

    @property
    def wrong(self) -> int:
        in_long_calls = sum(one.count for ranges in self.mismatches.values() for one in ranges)
        return in_long_calls + sum(one.count for one in self.misplaced.values())

    def add(self, later: "Tally") -> None:
        _extend(self.converted, later.converted)
        _extend(self.declined, later.declined)
        self.skip_reason = self.skip_reason or later.skip_reason
        self.mismatches = merged(self.mismatches, later.mismatches)
        for kind, one in later.misplaced.items():
            earlier = self.misplaced.get(kind)
            self.misplaced[kind] = replace(earlier, count=earlier.count + one.count) if earlier else one
        self.odd_calls += later.odd_calls
        self.odd_calls_declined += later.odd_calls_declined
        self.error, self.error_patterns = later.error, later.error_patterns

    def end(self, patterns: range, cause: str) -> None:
        self.error, self.error_patterns = f"on {span(patterns)}: {cause}", patterns


class _ConverterError(Exception):
    """The converter raised, or returned something other than halves."""


def span(patterns: range) -> str:
    return f"{patterns[0]:#010x}-{patterns[-1]:#010x}"


def sweep_block(spec: BackendSpec, rounding: Rounding, patterns: range) -> Tally:
    tally = Tally()
    for _, part in by_class(patterns):
        tally.add(_sweep_class(spec, rounding, part))
        if tally.error:
            break
    return tally


def _sweep_class(spec: BackendSpec, rounding: Rounding, patterns: range) -> Tally:
    backend, stairs, tally = loaded(spec), staircase(rounding), Tally()

    def convert(x: Array) -> Array | None:
        try:
            return _halves(backend, rounding, x)
        except NotImplementedError as error:
            tally.skip_reason = tally.skip_reason or " ".join(str(error).split()) or "not implemented"
            return None
        except WorkerSpoiled as error:
            retire_worker(str(error))
        except (Exception, SystemExit) as error:
            raise _ConverterError(explain(error, spec)) from error

    def convert_odd(layout: Layout, x: Array) -> Array | None:
        try:
            halves = convert(x)
        except _ConverterError as error:
            raise _ConverterError(f"{error}, in {layout}") from error
        tally.odd_calls += halves is not None
        tally.odd_calls_declined += halves is None
        return halves

    size, current = CPU_CHUNK if backend.device.startswith(("CPU", "host")) else GPU_CHUNK, patterns
    try:
        for start in range(0, len(patterns), size):
            current = patterns[start : start + size]
            if (halves := convert(_floats(current))) is None:
                tally.add(Tally(declined=[current]))
            else:
                tally.add(Tally([current], mismatches=compare(current.start, halves, stairs)))
        for current in () if tally.mismatches else tally.converted:
            # Most blocks lie wholly in the zeros or the infinities, where more calls show nothing new.
            is_flat = len(current) == BLOCK and not np.ptp(stairs.steps_of(np.r_[current[0], current[-1]]))
            tally.add(Tally(misplaced=try_layouts(convert_odd, current, stairs, thorough=not is_flat)))
    except _ConverterError as error:
        tally.end(current, str(error))
    return tally


def _extend(ranges: list[range], later: list[range]) -> None:
    for one in later:
        if ranges and ranges[-1].stop == one.start:
            ranges[-1] = range(ranges[-1].start, one.stop)
        else:
            ranges.append(one)


def _floats(chunk: range) -> Array:
    """As the sum of a column and a row, which stay in cache: twice as quick as `arange`."""
    row_starts = np.arange(chunk.start, chunk.stop, _ROW.size).astype(np.uint32)
    x = aligned(row_starts.size * _ROW.size)
    np.add.outer(row_starts, _ROW, out=x.reshape(-1, _ROW.size))
    return x[: len(chunk)].view(np.float32)


def _halves(backend: Backend, rounding: Rounding, x: Array) -> Array:
    call = Call("to_float16", (x,), {"rounding": rounding})
    with np.errstate(all="ignore"):
        halves = call.named(backend.run(call)).get("output")
    if not isinstance(halves, np.ndarray):
        raise TypeError(f"to_float16 returned a {type(halves).__name__}, not a NumPy array")
    if (halves.dtype, halves.shape) != (FLOAT16.dtype, x.shape):
        raise TypeError(f"to_float16 returned {halves.dtype} {halves.shape}, not float16 {x.shape}")
    return halves.view(np.uint16)
