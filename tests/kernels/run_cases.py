"""Runs cases on `cupy-host` in this very process, where a sanitizer can watch: KERNEL_FOLDER SELECTION."""

import sys
from contextlib import suppress
from pathlib import Path

from conformance.backends.cupy import backend_on
from conformance.backends.cupy.runtime import signatures
from conformance.backends.cupy.runtime.host import Host
from conformance.spec.selection import select
from conformance.spec.suite import load_cases

signatures.KERNELS = Path(sys.argv[1])
backend = backend_on(Host())
finished = 0
for case in select(load_cases(), sys.argv[2]):
    if case.op in backend.ops:
        with suppress(NotImplementedError):
            backend.run(case.call())
            finished += 1
print(finished)
