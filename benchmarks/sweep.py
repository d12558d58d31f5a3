"""The sweep's own cost, against torch's casts of the same 2³² inputs. The target is at most 3×, in 300 MB."""

import time

import numpy as np
import torch

from benchmarks.measuring import peak_megabytes
from conformance.jobs.sweep.block import BLOCK, CPU_CHUNK, sweep_block
from conformance.jobs.sweep.run import run_sweep
from conformance.jobs.sweep.staircase import PATTERNS
from conformance.workers.backend import BackendSpec
from conformance.workers.pool import WorkerSettings

SPEC = BackendSpec("torch")


def time_casts(block: range) -> float:
    spent = 0.0
    for start in block[::CPU_CHUNK]:
        x = torch.from_numpy((np.arange(CPU_CHUNK, dtype=np.uint32) + start).view(np.float32))
        before = time.process_time()
        x.half()
        spent += time.process_time() - before
    return spent


def time_sweep(block: range) -> float:
    before = time.process_time()
    tally = sweep_block(SPEC, "ieee", block)
    assert (tally.checked, tally.wrong) == (len(block), 0)
    return time.process_time() - before


def main() -> None:
    torch.set_num_threads(1)
    # Block by block in turn, so that a busy machine slows both alike.
    blocks = [range(start, start + BLOCK) for start in range(0, PATTERNS, BLOCK)]
    casts, total = np.sum([(time_casts(block), time_sweep(block)) for block in blocks], axis=0)
    print(f"CPU time: torch's casts {casts:.1f} s, the harness {total - casts:.1f} s more")
    print(f"ratio {(total - casts) / casts:.1f}; peak memory {peak_megabytes():.0f} MB, torch included")
    before = time.perf_counter()
    assert run_sweep(SPEC, WorkerSettings(jobs=1, timeout=120)).conforms
    print(f"through one worker process, with its start: {time.perf_counter() - before:.1f} s by the clock")


if __name__ == "__main__":
    main()
