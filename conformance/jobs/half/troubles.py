"""What a node's ranges say of it, before any emulation says whether that matters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from conformance.bounds import Profile
from conformance.jobs.half.kernel import Inside, Part
from conformance.jobs.half.ranges import flushed_below, overflows
from conformance.jobs.half.survey import Seen
from conformance.jobs.half.weights import Weight
from conformance.report.text import percent
from conformance.wording import quote

# The worst first. "can" depends on the order of a sum, on the kernel, or on whether batch norm is folded.
Kind = Literal["will", "lost", "can", "small"]
KINDS: tuple[Kind, ...] = ("will", "lost", "can", "small")


@dataclass(frozen=True)
class Trouble:
    kind: Kind
    text: str
    condition: str = ""  # under which it can happen


def size_text(size: float) -> str:
    return f"{size:,.0f}" if 1000 <= size < 1e9 else f"{size:.3g}"


def troubles_of(seen: Seen, weights: Sequence[Weight], profile: Profile) -> list[Trouble]:
    """The worst first, and among equals in the order in which they happen."""
    found = [*_of_weights(weights, profile), *_of_values(seen, profile)]
    return sorted(found, key=lambda one: KINDS.index(one.kind))


def _of_weights(weights: Sequence[Weight], profile: Profile) -> Iterator[Trouble]:
    for one in weights:
        noun = "constant" if one.stands_for_infinity or one.range.count == 1 else "tensor"
        what = f"its {noun} {quote(one.name)}"
        size = size_text(one.range.largest)
        if overflows(one.range.largest, profile):
            condition = "" if one.is_emulated else f"if batch norm is {'not ' * (not one.is_folded)}folded"
            yield Trouble("can" if condition else "will", f"{what} reaches {size}", condition)
        elif one.is_emulated and one.range.vanishes(profile):
            yield Trouble("lost", f"{what}, of {'at most ' * (one.range.count > 1)}{size}, becomes zero")
        elif one.is_emulated and one.range.is_coarse(profile):
            yield Trouble("small", f"{what} keeps few digits, at {size}")


def _of_values(seen: Seen, profile: Profile) -> Iterator[Trouble]:
    if overflows(seen.given, profile):
        yield Trouble("will", f"the input that it reads reaches {size_text(seen.given)}")
    if overflows(seen.output.largest, profile):
        yield Trouble("will", f"its output reaches {size_text(seen.output.largest)}")
    else:
        yield from _of_inside(seen.inside, profile)
    if seen.output.underflows(profile):
        subnormal, flushed = percent(seen.output.subnormal(profile)), percent(seen.output.flushed(profile))
        yield Trouble("small", f"{subnormal} of its output goes subnormal, and {flushed} to zero")


def _of_inside(inside: Inside, profile: Profile) -> Iterator[Trouble]:
    sums_narrowly = profile.accumulator == profile.storage
    in_sums = "" if sums_narrowly else "with 16-bit sums"
    conditions: dict[Part, str] = {
        "result before the activation": "",
        "sum": in_sums,
        "sum of squares": in_sums,
        "partial sum": f"{in_sums} in some order".strip(),
        "exponential": "in a kernel that takes the plain formula",
    }
    for part, condition in conditions.items():
        if overflows(size := inside.largest.get(part, 0), profile):
            verb = "can reach" if part == "partial sum" else "reaches"
            yield Trouble("can" if condition else "will", f"its {part} {verb} {size_text(size)}", condition)
            break
    if sums_narrowly and inside.run_length > 2**profile.accumulator.bits:
        text = f"its sum of {inside.run_length:,} terms stops growing"
        yield Trouble("can", text, "if the terms are added one at a time")
    if 0 < inside.epsilon < flushed_below(profile):
        text = f"its epsilon, {size_text(inside.epsilon)}, becomes zero"
        yield Trouble("can", text, "in a kernel that normalises in 16 bits")
