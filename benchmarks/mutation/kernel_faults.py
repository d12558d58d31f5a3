"""Faults of optimised kernels, which no edit of vectorised code makes: each kind, on each fast path."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from benchmarks.mutation.trial import Probe, Result, first_failure
from conformance.arrays import Array
from conformance.spec import Call
from conformance.spec.case import Case
from conformance.workers.backend import Backend

WIDTHS = (4, 8, 16, 32, 64, 128, 256)
SENTINELS = (0.0, -1e3, -65504.0, -1e9, -1e30, -1e38)
ANY_PATH = "any"


def _grid_sample_path(call: Call) -> str:
    return f"{call.keywords['mode']} {call.inputs[0].ndim}-D"


def _upsample_path(call: Call) -> str:
    stride = call.keywords["stride"]
    return "by 2" if stride == 2 else "by more" if stride > 2 else "down" if stride < -1 else ""


def _maxpool_path(call: Call) -> str:
    window = tuple(call.keywords[name] for name in ("size", "stride_y", "stride_x"))
    if call.keywords["maxpool_depth"] or call.keywords["antialiasing"]:
        return ""
    return {(2, 2, 2): "2×2/2", (2, 1, 1): "2×2/1", (3, 2, 2): "3×3/2", (5, 1, 1): "5×5/1"}.get(window, "")


def _convolutional_path(call: Call) -> str:
    x, weights, _ = call.inputs
    window = (weights.shape[-1], call.keywords["stride_y"], call.keywords["stride_x"])
    if call.needs() & {"xnor", "antialiasing", "dilation"}:
        return ""
    if call.keywords["groups"] > 1:
        return "depthwise" if call.keywords["groups"] == x.shape[1] else ""
    return {(1, 1, 1): "1×1", (3, 1, 1): "3×3/1", (3, 2, 2): "3×3/2"}.get(window, "")


# By op: the kernel that a port is likely to have for a call, or nothing for its general one.
PATHS: dict[str, Callable[[Call], str]] = {
    "grid_sample": _grid_sample_path,
    "upsample": _upsample_path,
    "maxpool": _maxpool_path,
    "convolutional": _convolutional_path,
    "to_float16": lambda call: call.keywords["rounding"],
}
# By op: options that a fast path may take for granted.
ASSUMPTIONS = {
    "grid_sample": [("padding_mode", "zeros"), ("align_corners", False), ("align_corners", True)],
    "upsample": [("scale", 1.0)],
    "convolutional": [("activation", "linear"), ("activation", "leaky"), ("scales", None)],
}


@dataclass(frozen=True)
class Fault:
    name: str
    before: Callable[[Call], Call] = lambda call: call
    after: Callable[[Array], Array] = lambda output: output
    # Whether it can show on a case, from the call and the right output: this only saves time.
    bites: Callable[[Call, Array], bool] = lambda call, output: True


def _zeroed(x: Array, axis: int, part: slice) -> Array:
    x = x.copy()
    np.moveaxis(x, axis, 0)[part] = 0
    return x


def _on_input(number: int, change: Callable[[Array], Array]) -> Callable[[Call], Call]:
    return lambda call: replace(
        call, inputs=tuple(change(x) if index == number else x for index, x in enumerate(call.inputs))
    )


def _tile_faults(axis: int, width: int) -> Iterator[Fault]:
    def length(x: Array) -> int:
        return x.shape[axis] if x.ndim > axis else 0

    yield Fault(
        f"axis {axis}: the tail after tiles of {width} is not written",
        after=lambda y: _zeroed(y, axis, slice(length(y) // width * width, None)),
        bites=lambda call, y: length(y) > width and length(y) % width > 0,
    )
    yield Fault(
        f"axis {axis}: the last tile of {width} is not written when there is no tail",
        after=lambda y: _zeroed(y, axis, slice(-width, None)),
        bites=lambda call, y: length(y) >= width and length(y) % width == 0,
    )


def _seam_fault(axis: int, width: int) -> Fault:
    return Fault(
        f"axis {axis}: the input past the first tile of {width} is not read",
        before=_on_input(0, lambda x: _zeroed(x, axis, slice(width, None))),
        bites=lambda call, y: call.inputs[0].shape[axis] > width,
    )


def _index_faults(op: str, bits: int) -> Iterator[Fault]:
    def wrapped(x: Array) -> Array:
        return np.resize(x.ravel()[: 1 << bits], x.shape)

    yield Fault(
        f"the output's index has {bits} bits", after=wrapped, bites=lambda call, y: y.size > 1 << bits
    )
    for number in range(2 if op in ("convolutional", "grid_sample") else 1):
        yield Fault(
            f"the index into input {number} has {bits} bits",
            before=_on_input(number, wrapped),
            bites=lambda call, y, number=number: call.inputs[number].size > 1 << bits,
        )


def _value_faults(op: str) -> Iterator[Fault]:
    def shortened(x: Array) -> Array:
        fraction, exponent = np.frexp(x)
        return np.ldexp(fraction.astype(np.float16).astype(x.dtype), exponent)

    if op != "to_float16":
        yield Fault("the input keeps 11 bits", _on_input(0, shortened))
        yield Fault("the input has float16's range", _on_input(0, lambda x: _clipped_if_finite(x, 65504)))
    yield Fault("infinite input counts as 0", _on_input(0, lambda x: np.where(np.isinf(x), 0, x)))
    for sentinel in SENTINELS if op == "maxpool" else ():
        yield Fault(f"the search starts at {sentinel:g}", after=partial(np.maximum, np.float32(sentinel)))
    for name, value in ASSUMPTIONS.get(op, []):
        yield Fault(f"{name} is taken to be {value}", partial(_assuming, {name: value}))


def _clipped_if_finite(x: Array, limit: float) -> Array:
    return np.where(np.isfinite(x), np.clip(x, -limit, limit), x)


def _assuming(options: dict, call: Call) -> Call:
    return replace(call, given={**call.given, **options})


def _faults(op: str, path: str, axes: int) -> Iterator[Fault]:
    if path == ANY_PATH:
        # An output that large makes a large golden, so each op has it once.
        yield from (*_index_faults(op, 15), *_index_faults(op, 16))
        return
    yield from (*_index_faults(op, 8), *_value_faults(op))
    for axis in range(axes):
        for width in WIDTHS:
            yield from (*_tile_faults(axis, width), _seam_fault(axis, width))


class KernelFaults:
    def __init__(self, backend: Backend, cases: Sequence[Case]) -> None:
        self._backend = backend
        self._probes = [Probe(case, backend) for case in cases if case.op in PATHS]

    def __iter__(self) -> Iterator[tuple[str, Callable[[], Result]]]:
        by_path: dict[tuple[str, str], list[Probe]] = {}
        for probe in self._probes:
            for path in filter(None, (ANY_PATH, PATHS[probe.case.op](probe.call))):
                by_path.setdefault((probe.case.op, path), []).append(probe)
        for (op, path), probes in by_path.items():
            axes = 1 if op == "to_float16" else probes[0].call.inputs[0].ndim
            for fault in _faults(op, path, axes):
                yield f"{op}, {path}: {fault.name}", partial(self._try, fault, probes)

    def _try(self, fault: Fault, probes: Sequence[Probe]) -> Result:
        def run(call: Call) -> Array:
            return fault.after(self._backend.run(fault.before(call))["output"])

        bitten = [probe for probe in probes if fault.bites(probe.call, probe.original.outputs["output"])]
        return first_failure(replace(self._backend, run=run), bitten)
