"""Seeded fuzzing of every reader: `python -m faults.campaign COUNT [FIRST_SEED [TARGET...]]`, in tests/.

An input must give a result or an InputError, with no warning, in bounded time and memory. The limits on
tensors are scaled down, so that the largest allowed input is quick and a size that nothing checks stands out.
"""

import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path
from random import Random

import ml_dtypes  # noqa: F401 (loaded on demand otherwise, at the cost of some input)
from faults.targets import TARGETS, cases_by_op
from threadpoolctl import threadpool_limits

from conformance.errors import InputError

SPARE_MEMORY = 256 << 20
CPU_SECONDS = 10
SCALED_LIMITS = (
    "MAX_ELEMENTS MAX_SAMPLES MAX_PARAMETERS MAX_LAYER_VALUES MAX_WINDOW_VALUES MAX_NETWORK_VALUES"
    " MAX_PIXELS MAX_STEPS"
)
SCALE = 512


class Hang(BaseException):
    pass


def cap_memory():
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    _, hard = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (in_use + SPARE_MEMORY, hard))


def confine():
    cases_by_op()
    threadpool_limits(1)
    for module in [module for name, module in sys.modules.items() if name.startswith("conformance")]:
        for limit in vars(module).keys() & SCALED_LIMITS.split():
            setattr(module, limit, getattr(module, limit) // SCALE)

    def stop(*_):
        raise Hang

    signal.signal(signal.SIGPROF, stop)
    warnings.simplefilter("error", RuntimeWarning)
    warnings.simplefilter("error", UserWarning)


def try_once(target, seed, folder):
    """`read`, `refused`, or what went wrong and where."""
    cap_memory()  # afresh, because the threads of earlier inputs keep their address space
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        target(Random(f"{target.__name__} {seed}"), folder)
    except InputError:
        return "refused", ""
    except (Exception, Hang) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if "conformance" in Path(frame.filename).parts] or frames
        places = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in own[:-4:-1])
        return f"{type(error).__name__} at {places}", f"seed {seed}: {str(error)[:100]}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "read", ""


def main(count, first_seed=0, *names):
    confine()
    chosen = {target: share for target, share in TARGETS.items() if not names or target.__name__ in names}
    faults = 0
    with tempfile.TemporaryDirectory() as folder:
        for target, share in chosen.items():
            started, endings, examples = time.process_time(), Counter(), {}
            for offset in range(int(count) * share // sum(chosen.values())):
                ending, example = try_once(target, int(first_seed) + offset, Path(folder))
                endings[ending] += 1
                examples.setdefault(ending, example)
            read, refused = endings.pop("read", 0), endings.pop("refused", 0)
            seconds = time.process_time() - started
            counts = f"{read} read, {refused} refused, {endings.total()} faults"
            print(f"{target.__name__}: {counts}, {seconds:.0f} s")
            for ending, times in endings.items():
                print(f"  {times} x {ending}\n    {examples[ending]!a}", flush=True)
            faults += endings.total()
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
