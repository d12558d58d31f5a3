"""The inputs on which conversions go wrong, as named sets of codes. Each is used with both signs."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Literal

import numpy as np

from conformance.arrays import Array
from conformance.frameworks.float16.rounding import Layout, ties, widen
from conformance.spec import Draw, Shape

NarrowingSet = Literal[
    "zeros",
    "representable",
    "ties",
    "near-ties",
    "exponents",
    "random",
    "subnormal",
    "largest",
    "overflow",
    "infinite",
    "nan",
    "nan-low-payload",
    "sprinkled",
    "sprinkled-nonfinite",
]
WideningSet = Literal["zeros", "subnormal", "normal", "infinite", "nan", "sprinkled", "sprinkled-nonfinite"]

_RANDOM_COUNT = 2048
# Rare among ordinary values, so that most vectors have none, and some have one in any lane.
_SPRINKLES = {
    "sprinkled": ("zeros", "subnormal", "ties", "largest"),
    "sprinkled-nonfinite": ("infinite", "nan", "nan-low-payload", "overflow"),
}
_ONE_IN = 128


def narrowing_inputs(
    draw: Draw, values: NarrowingSet, shape: Shape | None, source: Layout, target: Layout
) -> Array:
    """The whole set, or picks from it that fill `shape`."""
    halfway = ties(source, target)
    overflow, first_normal = halfway[-1], halfway[target.min_normal - 1]
    top_fraction = source.min_normal - 1
    fractions = [0, 1, source.min_normal >> 1, top_fraction // 3, top_fraction]
    every_exponent = (np.arange(0, source.infinity, source.min_normal)[:, None] + fractions).ravel()
    representable = source.codes(widen(target.values(np.arange(target.infinity)), source))
    payloads = np.append(1 << np.arange(source.fraction_bits), top_fraction)
    lowest_kept = 1 << (source.fraction_bits - target.fraction_bits)
    sets: dict[str, Callable[[], Array]] = {
        "zeros": lambda: np.array([0]),
        "representable": lambda: representable,
        "ties": lambda: halfway[:-1],
        "near-ties": lambda: np.append(halfway[:-1, None] + [-1, 1], _one_bit_past(halfway, source, target)),
        "exponents": lambda: every_exponent[every_exponent < overflow],
        "random": lambda: draw.integers([_RANDOM_COUNT], first_normal + 1, overflow - 1),
        "subnormal": lambda: draw.integers([_RANDOM_COUNT], halfway[0] + 1, first_normal - 1),
        "largest": lambda: np.array([*(representable[-1] + [-1, 0, 1]), overflow - 2, overflow - 1]),
        "overflow": lambda: np.append(overflow + np.arange(3), every_exponent[every_exponent > overflow]),
        "infinite": lambda: np.array([source.infinity]),
        "nan": lambda: source.infinity + payloads[payloads >= lowest_kept],
        "nan-low-payload": lambda: (
            source.infinity + np.append(payloads[payloads < lowest_kept], lowest_kept - 1)
        ),
    }
    return _filled(draw, values, shape, source, sets, ordinary="random")


def widening_inputs(draw: Draw, values: WideningSet, shape: Shape | None, source: Layout) -> Array:
    """Between them, the sets hold every bit pattern."""
    ranges: dict[str, tuple[int, int]] = {
        "zeros": (0, 1),
        "subnormal": (1, source.min_normal),
        "normal": (source.min_normal, source.infinity),
        "infinite": (source.infinity, source.infinity + 1),
        "nan": (source.infinity + 1, source.sign_bit),
    }
    sets = {name: partial(np.arange, *ends) for name, ends in ranges.items()}
    return _filled(draw, values, shape, source, sets, ordinary="normal")


def _filled(
    draw: Draw,
    values: str,
    shape: Shape | None,
    source: Layout,
    sets: Mapping[str, Callable[[], Array]],
    ordinary: str,
) -> Array:
    if values not in _SPRINKLES:
        return _signed(draw, sets[values](), shape, source)
    filled = _signed(draw, sets[ordinary](), shape, source)
    for name in (name for name in _SPRINKLES[values] if name in sets and filled.size):
        places = draw.integers([filled.size // _ONE_IN + 1], 0, filled.size - 1)
        filled.flat[places] = _signed(draw, sets[name](), places.shape, source)
    return filled


def _one_bit_past(halfway: Array, source: Layout, target: Layout) -> Array:
    """In each binade, a tie that rounds down, plus each single bit: any of them must make it round up."""
    subnormal = [0, *(1 << np.arange(1, target.fraction_bits))]
    evens = np.append(subnormal, np.arange(target.min_normal, target.infinity, target.min_normal))
    codes = halfway[evens, None] + (1 << np.arange(1, source.fraction_bits))
    return np.asarray(codes[codes < halfway[evens + 1, None]])


def _signed(draw: Draw, codes: Array, shape: Shape | None, layout: Layout) -> Array:
    both_signs = np.concatenate([layout.values(codes), layout.values(codes, negative=True)])
    return both_signs if shape is None else draw.choice(shape, both_signs)
