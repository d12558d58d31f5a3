"""Counting what float16 does to a tensor's values. Thresholds decide, so no library's cast is trusted."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from conformance.arrays import Array
from conformance.bounds.profile import HALF, SINGLE
from conformance.frameworks.float16.rounding import FLOAT16, FLOAT32, FLOAT64, narrow

CHUNK = 1 << 17  # values at a time: with their temporaries they stay in the processor's cache

# The ties at the edges of float16's ranges, and the side that nearest-even gives to each.
OVERFLOWS_FROM = 65520.0
FLUSHES_UP_TO = HALF.min_subnormal / 2
NORMAL_FROM = HALF.min_normal - HALF.min_subnormal / 2
_BELOW_ANY_TIE = 0xFFF  # these bits of a float32 are zero in every tie


@dataclass
class Measures:
    count: int = 0
    overflow: int = 0  # infinite as float16, those infinite already included
    nan: int = 0
    flushed: int = 0  # not zero, but zero as float16
    subnormal: int = 0  # subnormal as float16, and not zero
    zeros: int = 0
    rules_differ: int = 0  # TensorRT's Caffe parser gives other bits than nearest-even
    max_abs: float = 0.0  # of the finite values
    max_relative_error: float = 0.0  # of the values that stay finite
    # Flat indices, or None.
    first_overflow: int | None = None
    first_nan: int | None = None
    first_rules_differ: int | None = None
    # If asked for: how many finite values other than zero have each of float32's exponent fields.
    octaves: Array = field(default_factory=lambda: np.zeros(256, np.int64), repr=False)


def measure(pieces: Iterable[Array], *, with_octaves: bool = False) -> Measures:
    total = Measures()
    with np.errstate(all="ignore"):
        for piece in pieces:
            flat = piece.reshape(-1)
            for start in range(0, flat.size, CHUNK):
                size = np.abs(
                    flat[start : start + CHUNK].astype("f8" if flat.itemsize > 4 else "f4", copy=False)
                )
                if with_octaves:
                    total.octaves += _octaves(size)
                _add(total, size)
    return total


def _add(total: Measures, size: Array) -> None:
    largest = size.max()
    is_plain = largest < OVERFLOWS_FROM and size.dtype == np.float32
    start = total.count
    total.count += size.size
    whole = size
    if is_plain:
        # Only the small values and possible ties are counted.
        places = np.flatnonzero((size < HALF.min_normal) | (size.view(np.uint32) & _BELOW_ANY_TIE == 0))
        size = size[places]
    else:
        places = np.arange(size.size)

    def note(kind: str, found: Array) -> None:
        if count := int(np.count_nonzero(found)):
            if not getattr(total, kind):
                setattr(total, f"first_{kind}", start + int(places[found.argmax()]))
            setattr(total, kind, getattr(total, kind) + count)

    zeros, lost = (int(np.count_nonzero(mask)) for mask in (size == 0, size <= FLUSHES_UP_TO))
    total.zeros += zeros
    total.flushed += lost - zeros
    total.subnormal += int(np.count_nonzero(size < NORMAL_FROM)) - lost
    loss, half_step = _rounding_loss(size)
    errors = np.abs(loss) / size
    # The rules differ where nearest-even takes a tie down. Past that, the conversions themselves must say.
    differs = (loss == half_step) & (size < OVERFLOWS_FROM)
    if not is_plain:
        note("overflow", size >= OVERFLOWS_FROM)
        note("nan", np.isnan(size))
        largest = size.max(where=np.isfinite(size), initial=0)
        errors = errors[size < OVERFLOWS_FROM]
        doubtful = np.isnan(size) if size.dtype == np.float32 else _near_tie(size, loss, half_step)
        differs[doubtful] = _differ(size[doubtful])
    note("rules_differ", differs)
    total.max_abs = max(total.max_abs, float(largest))
    # A zero gives 0/0, which `fmax` passes over.
    total.max_relative_error = float(np.fmax.reduce(errors, initial=total.max_relative_error))
    # Once it is this large, no normal result can raise it.
    if is_plain and total.max_relative_error < HALF.unit:
        errors = np.abs(_rounding_loss(whole)[0]) / whole
        total.max_relative_error = float(np.fmax.reduce(errors, initial=total.max_relative_error))


def _rounding_loss(size: Array) -> tuple[Array, Array]:
    """Each magnitude minus the nearest half, and half of float16's step there."""
    layout = FLOAT32 if size.dtype == np.float32 else FLOAT64
    octave = (np.maximum(size, HALF.min_normal).view(layout.unsigned) & layout.infinity).view(size.dtype)
    # Beside a number whose own step is float16's, the addition does the rounding.
    offset = octave * 2.0 ** (layout.fraction_bits - FLOAT16.fraction_bits)
    return size - ((size + offset) - offset), octave * 2.0**-HALF.bits


def _near_tie(size: Array, loss: Array, half_step: Array) -> Array:
    """The doubles that rounding to float32 could move onto a tie, and NaNs."""
    return ~(half_step - np.abs(loss) > SINGLE.unit * size)


def _differ(size: Array) -> Array:
    # The parser loads every blob as float32, so it rounds a double twice.
    single = narrow(size, FLOAT32) if size.dtype == np.float64 else size
    ieee, parser = (FLOAT16.codes(x) for x in (narrow(size, FLOAT16), narrow(single, FLOAT16, "tensorrt")))
    return (ieee != parser) & (parser <= FLOAT16.infinity)


def _octaves(size: Array) -> Array:
    if size.dtype == np.float64:
        size = np.where(np.isfinite(size) & (size > 0), size.clip(SINGLE.min_normal, SINGLE.max), 0).astype(
            "f4"
        )
    counts = np.bincount(size.view(np.uint32) >> FLOAT32.fraction_bits, minlength=256)
    counts[0] -= np.count_nonzero(size == 0)
    counts[-1] = 0
    return counts
