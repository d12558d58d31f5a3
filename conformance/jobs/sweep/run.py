"""The sweep as a whole: blocks of patterns go to worker processes, so that a crash or a hang is reported."""

import re
from dataclasses import dataclass

from conformance.errors import InputError
from conformance.frameworks.float16.rounding import Rounding
from conformance.jobs.sweep.block import BLOCK, Tally, sweep_block
from conformance.jobs.sweep.claim import claim_of, is_stub
from conformance.jobs.sweep.staircase import PATTERNS
from conformance.judge.results import Verdict
from conformance.progress import Progress, no_progress
from conformance.spec import Port
from conformance.workers.backend import BackendSpec, Unavailable
from conformance.workers.execution import loading
from conformance.workers.pool import WorkerLost, Workers, WorkerSettings, workers

EVERYTHING = range(PATTERNS)


@dataclass(frozen=True)
class Sweep:
    backend: Port
    rounding: Rounding
    patterns: range
    tally: Tally
    verdict: Verdict
    sentence: str

    @property
    def conforms(self) -> bool:
        return self.verdict == "conforms"


def parse_range(text: str) -> range:
    if match := re.fullmatch(r"(?:0x)?([0-9a-f]{1,8})-(?:0x)?([0-9a-f]{1,8})", text.strip().lower()):
        first, last = (int(bits, 16) for bits in match.groups())
        if first <= last:
            return range(first, last + 1)
    raise InputError(f"--range {text!r}: give two bit patterns in rising order, as in 0x3f800000-0x3fffffff")


def run_sweep(
    spec: BackendSpec,
    settings: WorkerSettings,
    rounding: Rounding = "ieee",
    patterns: range = EVERYTHING,
    progress: Progress = no_progress,
    no_skips: bool = False,
) -> Sweep:
    tally = Tally()
    with workers(settings) as pool:
        backend = _converter(pool, spec)
        offsets = () if is_stub(backend) else range(0, len(patterns), BLOCK)
        blocks = [patterns[offset : offset + BLOCK] for offset in offsets]
        futures = [
            pool.submit(sweep_block, spec, rounding, block, timeout=settings.timeout) for block in blocks
        ]
        for done, (block, future) in enumerate(zip(blocks, futures, strict=True), start=1):
            try:
                tally.add(pool.result(future))
            except (WorkerLost, Unavailable) as error:
                tally.end(block, str(error))
            if tally.error:
                break
            progress(f"{spec.name}: {tally.wrong:,} wrong", done, len(blocks))
    if blocks and not tally.checked and not tally.error:
        raise InputError(f"{spec.name} converted nothing: {tally.skip_reason}")
    return Sweep(backend, rounding, patterns, tally, *claim_of(backend, rounding, patterns, tally, no_skips))


def _converter(pool: Workers, spec: BackendSpec) -> Port:
    try:
        backend = loading(pool, spec)()
    except Unavailable as error:
        raise error.refusal(spec.source) from error
    if "to_float16" not in backend.ops:
        raise InputError(f"{spec.name} has no to_float16")
    return backend
