"""The verdict on a large tensor, with its statistics and grade, beside `numpy.testing.assert_allclose`."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks.measuring import Contest, Cost, Growth, cpu_seconds, extra_megabytes
from conformance.arrays import Array
from conformance.bounds import FLOAT32, Expected
from conformance.judge.compare import Heading, verdict

ELEMENTS = 10_000_000


def contests() -> Iterator[Contest]:
    actual, expected = drawn(ELEMENTS)
    ours = cost(partial(compare, actual, expected))
    theirs = cost(partial(np.testing.assert_allclose, actual, expected.value, rtol=1e-6))
    yield Contest(
        "comparing 10 million elements",
        f"{ours} extra",
        f"`assert_allclose`, {theirs} extra",
        f"{theirs.seconds / ours.seconds:.1f}× faster",
        "2× faster in 32 MB extra",
        theirs.seconds >= 2 * ours.seconds and ours.megabytes <= 32,
    )


def growth() -> Iterator[Growth]:
    costs = (cost(partial(compare, *drawn(elements))) for elements in (ELEMENTS, 10 * ELEMENTS))
    yield Growth("comparing 10 and 100 million elements", *costs)


def drawn(elements: int) -> tuple[Array, Expected]:
    """Each element is one rounding away from its value."""
    value = np.random.default_rng(0).standard_normal(elements)
    actual, size = value.astype(np.float32), np.abs(value)
    return actual, Expected(value, FLOAT32.storage.unit * size, actual.dtype, magnitude=size)


def compare(actual: Array, expected: Expected) -> None:
    assert verdict(Heading("large", "copy", "rounded"), actual, expected).status == "pass"


def cost(work: Callable[[], object]) -> Cost:
    return Cost(cpu_seconds(work, rounds=20), extra_megabytes(work))
