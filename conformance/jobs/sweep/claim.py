"""What a sweep may claim of a converter, in the sentence that ends its report."""

import numpy as np

from conformance.arrays import Array
from conformance.frameworks.float16.rounding import FLOAT16, Rounding
from conformance.jobs.sweep.block import Tally, span
from conformance.jobs.sweep.classes import ORDINARY, class_counts
from conformance.jobs.sweep.staircase import ANY_NAN, PATTERNS, staircase
from conformance.judge.results import Verdict
from conformance.spec.port import PLACEHOLDER, Port
from conformance.workers.registry import REFERENCE_BACKEND

_POSITIVE_HALVES = range(0x33000000, 0x47800000)  # from the first tie to past the last


def is_stub(backend: Port) -> bool:
    return backend.remarks.get("to_float16") == PLACEHOLDER


def claim_of(
    backend: Port, rounding: Rounding, patterns: range, tally: Tally, no_skips: bool
) -> tuple[Verdict, str]:
    name = backend.name + " (the reference, not NumPy's cast)" * (backend.name == REFERENCE_BACKEND)
    port = f"{name} on {backend.device}"
    counts = (
        f"{tally.checked:,} of {len(patterns):,} input{'s' * (len(patterns) > 1)} checked, "
        f"{tally.wrong:,} wrong, {tally.skipped:,} skipped"
    )
    if tally.wrong or tally.error:
        return "fails", f"{port} does not conform to {rounding} rounding: {counts}"
    if no_skips and (tally.skipped or tally.odd_calls_declined):
        return "fails", f"{port} does not conform under --no-skips: {counts}"
    if doubt := _doubt(backend, rounding, tally):
        return "inconclusive", f"{port} is inconclusive: {doubt}"
    return "conforms", f"{port} conforms to {rounding} rounding{_scope(patterns, tally)}: {counts}"


def _doubt(backend: Port, rounding: Rounding, tally: Tally) -> str:
    if is_stub(backend):
        return f"its to_float16 {PLACEHOLDER}. Call your own code there"
    if declined := class_counts(tally.declined).get(ORDINARY):
        best = max(tally.converted, key=lambda part: _answers([part], rounding).size)
        is_telling = not _only_answer([best], rounding)
        narrower = f", or claim only what it converts with --range {span(best)}" * is_telling
        return f"it declines {declined:,} ordinary inputs. Convert those too{narrower}"
    if answer := _only_answer(tally.converted, rounding):
        return (
            f"the right result of every input checked is {answer}, so a converter that gave nothing else "
            f"would pass. Leave out --range, or give --range {span(_POSITIVE_HALVES)}"
        )
    return ""


def _answers(ranges: list[range], rounding: Rounding) -> Array:
    """The distinct right results, without their signs."""
    stairs = staircase(rounding)
    ends = (stairs.steps_of(np.array([one[0], one[-1]])) for one in ranges)
    return np.unique(FLOAT16.codes(np.concatenate([stairs.halves[low : high + 1] for low, high in ends])))


def _only_answer(ranges: list[range], rounding: Rounding) -> str:
    answers = _answers(ranges, rounding)
    return {0: "zero", ANY_NAN: "NaN"}.get(int(answers[0]), "") if answers.size == 1 else ""


def _scope(patterns: range, tally: Tally) -> str:
    every = class_counts([patterns])
    left_out = [
        f"{'' if count == every[name] else 'some '}{name} inputs"
        for name, count in class_counts(tally.declined).items()
    ]
    left_out += ["some short or unaligned calls"] * bool(tally.odd_calls_declined)
    within = f" in {span(patterns)}" * (len(patterns) < PATTERNS)
    return f"{within}, except for {' and '.join(left_out)}, which it declines" if left_out else within
