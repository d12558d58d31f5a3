"""How far an emulated output is from the float32 one, and when that counts as broken."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from conformance.arrays import Array

BROKEN = 0.1  # the error's RMS, as a share of the output's
# An overflow may wipe out one row among thousands, which the RMS does not show.
_BROKEN_ELEMENT = 0.25
# It must also be beyond what rounding alone does, by this factor or by this much.
_NOISE_FACTOR, _NOISE_MARGIN = 4, 0.5
_MASK = -1e9  # from here down a value stands for −∞


@dataclass(frozen=True)
class Change:
    count: int = 0
    lost: int = 0  # elements that are infinite or NaN and should not be; all, if the shape is another
    rms: float = 0.0  # over the output's RMS; of whole numbers, the share that differ
    worst: float = 0.0  # an element's error over its size, or over the output's RMS if that is more
    is_blank: bool = False  # the float32 output has NaN, or nothing but zeros
    noise: float | None = None  # if anything overflowed: what `worst` is from rounding alone

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, exact: Array, narrow: Array | None) -> "Change":
        if narrow is None or narrow.shape != exact.shape:
            return cls(exact.size, max(exact.size, 1))
        if exact.dtype.kind != "f":
            differing = np.count_nonzero(exact != narrow)
            return cls(exact.size, 0, float(differing / max(exact.size, 1)), float(differing > 0))
        is_due = np.isfinite(exact) & ~((exact <= _MASK) & (narrow <= _MASK))
        is_kept = is_due & np.isfinite(narrow)
        size = np.abs(exact[is_kept], dtype=np.float64)
        error = np.abs(narrow[is_kept].astype(np.float64) - exact[is_kept])
        scale = _rms(size) or _rms(error) or 1.0
        return cls(
            exact.size,
            int(np.count_nonzero(is_due & ~is_kept)),
            _rms(error) / scale,
            float((error / np.maximum(size, scale)).max(initial=0)),
            bool(np.isnan(exact).any() or not exact[is_due].any()),
        )

    def severity(self, limit: float = BROKEN) -> float:
        """Above 1 it is broken."""
        noise = math.inf if self.noise is None else self.noise
        allowed = max(_BROKEN_ELEMENT, min(_NOISE_FACTOR * noise, noise + _NOISE_MARGIN))
        return math.inf if self.lost else max(self.rms / limit, self.worst / allowed)


def severity(changes: Mapping[str, Change], limit: float = BROKEN) -> float:
    return max((one.severity(limit) for one in changes.values()), default=0.0)


def _rms(x: Array) -> float:
    return math.sqrt(np.vdot(x, x) / max(x.size, 1))
