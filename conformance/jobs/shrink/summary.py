"""What `conformance shrink` says beside its script."""

from pathlib import Path

from conformance.jobs.shrink.failure import Failure
from conformance.jobs.shrink.order import complexity
from conformance.jobs.shrink.run import Shrunk
from conformance.jobs.shrink.tensors import numbers
from conformance.wording import counted


def shrink_summary(shrunk: Shrunk, out: Path | None) -> str:
    spent = "" if shrunk.is_finished else "; the budget ran out, so a larger --budget may get further"
    script = str(out) if out else "the script"
    sizes = f"from {_size(shrunk.original)} to {_size(shrunk.smallest)}"
    lines = [f"shrunk {sizes} in {counted(shrunk.runs, 'run')}{spent}"] if shrunk.runs else []
    if shrunk.shown:
        lines.append(f"{script} shows it: {ascii(shrunk.shown)[1:-1]}")
    else:
        lines.append(
            f"{script} did not show it when run alone: the failure may depend on chance or on memory"
        )
    if not shrunk.script.stands_alone:
        lines.append("it imports conformance, without which this backend cannot be driven to the failure")
    return "\n".join(lines)


def _size(failure: Failure) -> str:
    layers = complexity(failure.call).layers
    values = sum(tensor.size for tensor in (numbers(failure.call) or failure.call.tensors).values())
    counts = (("layer", layers), ("value", values)) if layers else (("value", values),)
    return " and ".join(counted(count, noun) for noun, count in counts)
