"""The classes of float32 inputs. A call never mixes them, so a converter may decline one of them alone."""

import itertools
from collections.abc import Iterable, Iterator
from functools import cache

from conformance.frameworks.float16.rounding import FLOAT16, FLOAT32, ties

ORDINARY = "ordinary"


def by_class(patterns: range) -> Iterator[tuple[str, range]]:
    """The parts that have one sign and one class."""
    for name, whole in _classes():
        if part := range(max(patterns.start, whole.start), min(patterns.stop, whole.stop)):
            yield name, part


def class_counts(ranges: Iterable[range]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for name, part in itertools.chain.from_iterable(map(by_class, ranges)):
        counts[name] = counts.get(name, 0) + len(part)
    return counts


@cache
def _classes() -> list[tuple[str, range]]:
    names = ORDINARY, "overflowing", "infinite", "NaN"
    edges = 0, int(ties(FLOAT32, FLOAT16)[-1]), FLOAT32.infinity, FLOAT32.infinity + 1, FLOAT32.sign_bit
    return [
        (name, range(sign + start, sign + stop))
        for sign in (0, FLOAT32.sign_bit)
        for name, (start, stop) in zip(names, itertools.pairwise(edges), strict=True)
    ]
