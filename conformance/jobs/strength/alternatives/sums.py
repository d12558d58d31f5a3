"""Orders in which to add up the first axis."""

from collections.abc import Callable

import numpy as np

from conformance.arrays import Array

Order = Callable[[Array], Array]


def sequential(terms: Array) -> Array:
    # NumPy adds contiguous rows one after another, but a single column in pairs.
    return np.ascontiguousarray(terms).sum(0) if terms.size > len(terms) else terms.cumsum(0)[-1]


def backwards(terms: Array) -> Array:
    return sequential(terms[::-1])


def pairwise(terms: Array) -> Array:
    while len(terms) > 1:
        terms = np.add(*_rows(terms, 2).swapaxes(0, 1))
    return terms[0]


def split(terms: Array) -> Array:
    """Four runs, each summed on its own."""
    return sequential(sequential(_rows(terms, -(-len(terms) // 4)).swapaxes(0, 1)))


def lanes(terms: Array) -> Array:
    """Eight interleaved accumulators, joined at the end."""
    return pairwise(sequential(_rows(terms, 8)))


def shuffled(terms: Array) -> Array:
    return sequential(terms[np.random.default_rng(len(terms)).permutation(len(terms))])


def _rows(terms: Array, length: int) -> Array:
    """The last row is filled up with zeros."""
    zeros = np.zeros((-len(terms) % length, *terms.shape[1:]), terms.dtype)
    return np.concatenate([terms, zeros]).reshape(-1, length, *terms.shape[1:])
