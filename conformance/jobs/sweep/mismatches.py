"""Wrong conversions, grouped into kinds and ranges that take the same room however many there are."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from conformance.arrays import Array, Mask
from conformance.frameworks.float16.rounding import FLOAT16, FLOAT32
from conformance.jobs.sweep.staircase import Staircase

MAX_RANGES = 4  # of one kind and sign


@dataclass(frozen=True)
class Range:
    """Bit patterns from `first` to `last`, both wrong, with `count` wrong in all."""

    first: int
    last: int
    count: int
    got: int  # the half's bits, for `first`
    expected: int


# By kind, and by whether the inputs are negative.
Mismatches = Mapping[tuple[str, bool], list[Range]]


def compare(start: int, got: Array, stairs: Staircase) -> Mismatches:
    """Judge the halves' bits for the patterns from `start` on, which have one sign.

    Both sides change only now and then, so each stretch on which neither does is judged once.
    """
    first_step, last_step = stairs.steps_of(np.array([start, start + got.size - 1]))
    if first_step == last_step and got.min() == got.max() == stairs.halves[first_step]:
        return {}
    begins = np.empty(got.size, bool)
    np.not_equal(got[1:], got[:-1], out=begins[1:])
    begins[0] = begins[stairs.starts[first_step + 1 : last_step + 1] - start] = True
    offsets = np.flatnonzero(begins)
    steps = stairs.steps_of(start + offsets)
    actual, expected = got[offsets], stairs.halves[steps]
    found = {}
    for kind, chosen in by_kind(actual, expected, stairs.is_tie[steps]):
        firsts, counts = start + offsets[chosen], np.diff(offsets, append=got.size)[chosen]
        columns = firsts, firsts + counts - 1, counts, actual[chosen], expected[chosen]
        found[kind, start >= FLOAT32.sign_bit] = _coalesced(*columns)
    return found


def by_kind(actual: Array, expected: Array, is_tie: Mask) -> Iterator[tuple[str, Array]]:
    """Each kind of mismatch among these bits, with its indices."""
    wrong = (actual != expected) & ~(_is_nan(actual) & _is_nan(expected))
    for kind, applies in _kinds(actual, expected, is_tie).items() if wrong.any() else ():
        if (chosen := np.flatnonzero(wrong & applies)).size:
            yield kind, chosen
            wrong[chosen] = False


def merged(earlier: Mismatches, later: Mismatches) -> Mismatches:
    both = dict(earlier)
    for key, ranges in later.items():
        table = np.array([list(vars(one).values()) for one in [*earlier.get(key, []), *ranges]])
        both[key] = _coalesced(*table.T)
    return both


def _is_nan(bits: Array) -> Mask:
    return bits & (FLOAT16.sign_bit - 1) > FLOAT16.infinity


def _kinds(actual: Array, expected: Array, is_tie: Mask) -> dict[str, Mask]:
    """The first that applies names a mismatch."""
    got, right = (FLOAT16.codes(bits) for bits in (actual, expected))
    infinity = FLOAT16.infinity
    return {
        "NaN becomes infinite": (right > infinity) & (got == infinity),
        "NaN becomes finite": right > infinity,
        "becomes NaN": got > infinity,
        "zero has the wrong sign": (got == 0) & (right == 0),
        "wrong sign": got == right,
        "stays finite": right == infinity,
        "overflows too early": got == infinity,
        "tie rounded away from zero": is_tie & (got == right + 1),
        "subnormal flushed to zero": (got == 0) & (right < FLOAT16.min_normal),
        "tie rounded toward zero": is_tie & (got == right - 1),
        "one step too small": got == right - 1,
        "one step too large": got == right + 1,
        "wrong value": got != right,
    }


def _coalesced(firsts: Array, lasts: Array, counts: Array, got: Array, expected: Array) -> list[Range]:
    """Join ranges that touch, and then across all but the widest gaps."""
    gaps = firsts[1:] - lasts[:-1]
    bridged = np.partition(gaps, -MAX_RANGES)[-MAX_RANGES] if gaps.size >= MAX_RANGES else 1
    heads = np.r_[0, np.flatnonzero(gaps > bridged) + 1]
    tails = np.r_[heads[1:], firsts.size] - 1
    columns = firsts[heads], lasts[tails], np.add.reduceat(counts, heads), got[heads], expected[heads]
    return [Range(*map(int, row)) for row in zip(*columns, strict=True)]
