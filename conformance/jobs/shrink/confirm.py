"""Running a script, to see that it shows the failure by itself."""

import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from conformance.jobs.shrink.failure import Fault

_START_SECONDS = 30  # for importing the runtime


def confirm(
    script: str, failure: Fault, timeout: float, beside: Mapping[str, bytes] | None = None
) -> str | None:
    """What the script says of the failure, or None if it passes or fails in another way."""
    cause = failure.kind.detail
    hangs = cause.startswith("did not finish")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "shrunk.py"
        path.write_text(script, encoding="utf-8")
        for name, content in (beside or {}).items():
            path.with_name(name).write_bytes(content)
        try:
            done = subprocess.run(
                [sys.executable, path],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=timeout if hangs else timeout + _START_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return "it does not finish" if hangs else None
    if not done.returncode:
        return None
    if failure.kind.fault != "error":
        return next((line for line in done.stdout.splitlines() if line.startswith("expected ")), None)
    if done.returncode < 0:
        name = signal.Signals(-done.returncode).name
        return f"it crashes with {name}" if name in cause else None
    if cause == f"exited with code {done.returncode}":
        return f"it {cause}"
    return next((line for line in reversed(done.stderr.splitlines()) if cause in line), None)
