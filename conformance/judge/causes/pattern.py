"""A statement about one output's errors, and the choice of those that a port's outputs bear out."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from conformance.judge.causes.traits import Traits

Slot = Literal["what", "where"]
Wording = Callable[[Sequence[float], Sequence[Traits]], str]

# Errors are said to show a pattern if scattered ones would do so less than once in 100 runs.
_CHANCE = 0.01
_BITS_TOGETHER = 24
# One that fewer of a port's wrong outputs show tells of their inputs, and not of the mistake.
_LEAST_SHARE = 0.6
_NEARLY_ALL = 0.9
_FEW = 5


@dataclass(frozen=True)
class Pattern:
    slot: Slot
    text: str
    bits: float  # of surprise, were the errors scattered
    # For a text with a place for a number: this output's, and the words for those of all outputs,
    # which are none if they do not agree.
    number: float = 0.0
    wording: Wording | None = None
    is_tight: bool = True  # the errors reach the edge of the region


def chosen(outputs: Sequence[Sequence[Pattern]], slot: Slot, traits: Sequence[Traits] = ()) -> list[str]:
    """A text or none for each output. A pattern that large outputs prove also describes the small ones."""
    shown: defaultdict[str, dict[int, Pattern]] = defaultdict(dict)
    for place, found in enumerate(outputs):
        for one in found:
            if one.slot == slot:
                shown[one.text].setdefault(place, one)
    proved = [found for found in shown.values() if _is_proved(list(found.values()), len(outputs))]
    proved.sort(
        key=lambda found: (len(found) >= _NEARLY_ALL * len(outputs), sum(one.bits for one in found.values()))
    )
    for best in reversed(proved):
        first = next(iter(best.values()))
        numbers, own = [one.number for one in best.values()], [traits[place] for place in best if traits]
        if words := first.wording(numbers, own) if first.wording else first.text:
            return [
                (first.text.format(words) if first.wording else words) * (place in best)
                for place in range(len(outputs))
            ]
    return [""] * len(outputs)


def _is_proved(shown: list[Pattern], outputs: int) -> bool:
    telling = [one for one in shown if one.bits > 0]
    # A region that is missed in one output is rarely the mistake's, while other values hide in some.
    least = _NEARLY_ALL if shown[0].slot == "where" and outputs > _FEW else _LEAST_SHARE
    if len(shown) < least * outputs or 3 * sum(one.is_tight for one in telling) < max(len(telling), 1):
        return False
    is_general = len(shown) >= _NEARLY_ALL * outputs and sum(one.bits for one in shown) > _BITS_TOGETHER
    return is_general or max(one.bits for one in shown) > math.log2(outputs / _CHANCE)
