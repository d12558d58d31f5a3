"""The reference, rounded to the case's type. It is judged against goldens and other backends only."""

import numpy as np

from conformance.arrays import Outputs
from conformance.spec import OPS, Call
from conformance.workers.backend import Backend, BackendSpec


def load(spec: BackendSpec) -> Backend:
    return Backend(_run, frozenset(OPS), np.__version__)


def _run(call: Call) -> Outputs:
    return {name: expected.rounded() for name, expected in call.expect().items()}
