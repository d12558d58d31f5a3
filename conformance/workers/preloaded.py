"""What the fork server imports once, so that no worker has to."""

from conformance.workers import execution

execution.OPS.loaded()  # type: ignore[attr-defined]
