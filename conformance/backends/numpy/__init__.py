"""The reference, rounded to the case's type. It is judged against goldens and other backends only."""

import numpy as np

from conformance.spec import OPS
from conformance.workers.backend import Backend, BackendSpec


def load(spec: BackendSpec) -> Backend:
    return Backend(
        lambda call: {name: one.rounded() for name, one in call.expect().items()},
        frozenset(OPS),
        np.__version__,
    )
