"""The tensors of a capture that could be a node's output, and how near each is to a value."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from conformance.arrays import Array, Floats
from conformance.graph.capture import Capture
from conformance.graph.layout import Dims, channels_last, is_regrouping

_SKETCH = 4096
_HUGE = 1e30  # stands for NaN and the infinities


@dataclass(frozen=True)
class View:
    """A tensor, read in a node's shape."""

    tensor: str
    shape: Dims
    channels_last: bool = False

    def __str__(self) -> str:
        return self.tensor + " (NHWC)" * self.channels_last

    def of(self, stored: Array) -> Array:
        if not self.channels_last:
            return stored.reshape(self.shape)
        return np.ascontiguousarray(np.moveaxis(stored.reshape(channels_last(self.shape)), -1, 1))


def views_of(tensor: str, stored: Dims, wanted: Dims) -> list[View]:
    is_vector = len(wanted) == 2 and math.prod(stored) == math.prod(wanted)
    views = [View(tensor, wanted)] if is_vector or is_regrouping(stored, wanted) else []
    if (
        len(wanted) == 4
        and 1 < wanted[1] < math.prod(wanted[1:])
        and is_regrouping(stored, channels_last(wanted))
    ):
        views.append(View(tensor, wanted, channels_last=True))
    return views


def distance(one: Array, other: Array) -> float:
    """Relative, in the Euclidean norm: 0 for equal values, and 1 or more for unrelated ones."""
    a, b = (
        np.nan_to_num(x.astype(np.float64).ravel(), copy=False, nan=_HUGE, posinf=_HUGE, neginf=-_HUGE)
        for x in (one, other)
    )
    return float(np.linalg.norm(a - b) / (max(np.linalg.norm(a), np.linalg.norm(b)) or 1))


def sketch(value: Array) -> Floats:
    """The same few elements of any tensor of this size."""
    with np.errstate(all="ignore"):
        return value.reshape(-1)[_places(value.size)].astype(np.float64)


@lru_cache(maxsize=256)
def _places(size: int) -> Array:
    return (
        np.arange(size) if size <= _SKETCH else np.sort(np.random.default_rng(0).integers(size, size=_SKETCH))
    )


class Candidates:
    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self.position = {name: place for place, name in enumerate(capture.shapes)}
        self._sketches: dict[Dims, dict[View, Floats]] = {}

    def load(self, view: View) -> Array:
        return view.of(self.capture.load(view.tensor))

    def sketches(self, shape: Dims) -> dict[View, Floats]:
        """Of every tensor that fits the shape, in the capture's order."""
        if shape not in self._sketches:
            found = self._sketches[shape] = {}
            for name, stored in self.capture.shapes.items():
                if views := views_of(name, stored, shape):
                    tensor = self.capture.load(name)
                    found |= {view: sketch(view.of(tensor)) for view in views}
        return self._sketches[shape]

    def distances(self, value: Array) -> dict[View, float]:
        wanted = sketch(value)
        return {view: distance(one, wanted) for view, one in self.sketches(value.shape).items()}

    def copies(self, view: View) -> set[str]:
        """The tensors with its values, itself among them."""
        sketches = self.sketches(view.shape)
        own = sketches[view]
        return {other.tensor for other, one in sketches.items() if np.array_equal(one, own, equal_nan=True)}
