"""When a port fails: the simplest condition that holds for its failing calls and not for its passing ones.

A condition is offered only if stating it takes fewer bits than it saves in saying which calls fail. So one
that a few failures share by chance is not.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from conformance.judge.causes.traits import Trait, Traits

# In bits. They rank the kinds of condition by how often ports branch on them.
_COSTS = {
    "word": 4,
    "flag": 5,
    "option": 7,
    "size": 5,
    "total": 6,
    "rare total": 12,
    "data": 8,
    "data word": 9,
    "data flag": 6,
}
_RELATION_COST = 9
_MARGIN = 2
_VECTOR_WIDTHS = (2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
_MOST_TERMS = 5
_BEAM = 24
_LEAST_FAILING_SHARE = 0.75
_LEAST_SHARE_PAST_LIMIT = 0.88


@dataclass(frozen=True)
class Term:
    text: str
    holds: Callable[[Traits], bool]
    cost: float
    trait: Trait
    side: int = 0  # of a limit: 1 if failures lie above it, and -1 if below


@dataclass(frozen=True)
class Condition:
    terms: tuple[Term, ...]
    text: str

    def holds(self, traits: Traits) -> bool:
        return all(term.holds(traits) for term in self.terms)


def condition_for(
    failing: Sequence[Traits],
    passing: Sequence[Traits],
    allows: Callable[[Trait], bool] = lambda trait: True,
    unit: str = "call",
) -> Condition | None:
    if len(failing) < 2 or not passing:
        return None
    admitting: dict[int, Term] = {}  # by the set of passing calls that it admits
    for term in sorted(
        [*_terms(failing, allows), *_exclusions(failing, passing, allows)], key=lambda term: term.cost
    ):
        admitting.setdefault(sum(1 << place for place, one in enumerate(passing) if term.holds(one)), term)
    terms, exceptions = _shortest(admitting, len(failing), len(passing))
    terms, exceptions = _without_nuisances(terms, exceptions, len(failing), passing)
    if not terms or len(failing) < _least_share(terms) * (len(failing) + exceptions):
        return None
    order = list(failing[0])
    terms = tuple(sorted(terms, key=lambda term: order.index(term.trait)))
    words = [_worded(term, terms, failing, passing) for term in terms]
    joined = " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
    share = f"{len(failing):,} of {len(failing) + exceptions:,}" if exceptions else f"all {len(failing):,}"
    return Condition(terms, f"only with {joined}: {share} such {unit}s")


def _least_share(terms: Sequence[Term]) -> float:
    """A rare trigger in the data is also met more often in larger calls, but shows no sharp limit."""
    return _LEAST_SHARE_PAST_LIMIT if any(term.side for term in terms) else _LEAST_FAILING_SHARE


def _shortest(admitting: dict[int, Term], failing: int, passing: int) -> tuple[tuple[Term, ...], int]:
    """The terms, and how many passing calls they admit."""

    def bits(admitted: int, terms: tuple[Term, ...]) -> float:
        exceptions = admitted.bit_count()
        choices = (
            math.lgamma(failing + exceptions + 1) - math.lgamma(failing + 1) - math.lgamma(exceptions + 1)
        )
        return choices / math.log(2) + sum(term.cost for term in terms) - _MARGIN * (not terms)

    best: tuple[int, tuple[Term, ...]] = ((1 << passing) - 1, ())
    beam = [best]
    for _ in range(_MOST_TERMS):
        longer = [
            (admitted & own, (*terms, term))
            for admitted, terms in beam
            for own, term in admitting.items()
            if admitted & own != admitted
        ]
        cheapest = dict(sorted(longer, key=lambda one: -bits(*one)))  # the last for each set stays
        beam = sorted(cheapest.items(), key=lambda one: bits(*one))[:_BEAM]
        best = min([best, *beam], key=lambda one: bits(*one))
    return best[1], best[0].bit_count()


def _without_nuisances(
    terms: tuple[Term, ...], exceptions: int, failing: int, passing: Sequence[Traits]
) -> tuple[tuple[Term, ...], int]:
    """Some data and long sums hide any mistake. A term that sets aside only a few such calls is none."""
    for term in sorted(terms, key=lambda term: -term.cost):
        rest = tuple(other for other in terms if other is not term)
        admitted = sum(all(other.holds(one) for other in rest) for one in passing)
        is_weak = term.trait.is_of_data or term.side < 0 or term.cost >= _RELATION_COST
        if is_weak and rest and failing >= _least_share(rest) * (failing + admitted):
            terms, exceptions = rest, admitted
    return terms, exceptions


def _terms(failing: Sequence[Traits], allows: Callable[[Trait], bool]) -> Iterator[Term]:
    """Those that hold for every failing call."""
    shared = [trait for trait in failing[0] if allows(trait) and all(trait in one for one in failing)]
    for trait in shared:
        yield from _terms_of(trait, sorted({one[trait] for one in failing}))
    for first, second in itertools.combinations(
        [trait for trait in shared if trait.kind == "size" and "output" not in trait.name], 2
    ):
        signs = {(one[first] > one[second]) - (one[first] < one[second]) for one in failing}
        if signs == {0} and all(one[first] > 1 for one in failing):
            yield Term(f"{first.name} = {second.name} > 1", _tied(first, second), _RELATION_COST - 1, first)
        for allowed, words in (({0}, "="), ({-1, 1}, "!="), ({1}, ">"), ({-1}, "<")):
            if signs <= allowed:
                yield Term(
                    f"{first.name} {words} {second.name}",
                    _relation(first, second, allowed),
                    _RELATION_COST,
                    first,
                )


def _exclusions(
    failing: Sequence[Traits], passing: Sequence[Traits], allows: Callable[[Trait], bool]
) -> Iterator[Term]:
    for trait in (trait for trait in failing[0] if trait.kind == "word" and allows(trait)):
        seen = {one.get(trait) for one in failing}
        for word in dict.fromkeys(one.get(trait) for one in passing if one.get(trait) not in seen):
            yield Term(
                f"{trait.name} other than {word}", partial(_differs, trait, word), _COSTS["word"] + 3, trait
            )


def _differs(trait: Trait, word: object, traits: Traits) -> bool:
    return bool(traits.get(trait) != word)


def _tied(first: Trait, second: Trait) -> Callable[[Traits], bool]:
    return lambda one: one.get(first, 0) > 1 and one[first] == one.get(second)


def _relation(first: Trait, second: Trait, signs: set[int]) -> Callable[[Traits], bool]:
    return lambda one: (
        first in one and second in one and (one[first] > one[second]) - (one[first] < one[second]) in signs
    )


def _terms_of(trait: Trait, values: list[Any]) -> Iterator[Term]:
    def term(text: str, test: Callable[[Any], bool], cost: float = 0, side: int = 0) -> Term:
        return Term(
            text, lambda one: trait in one and test(one[trait]), _COSTS[trait.kind] + cost, trait, side
        )

    name, low, high = trait.name, values[0], values[-1]
    if trait.kind.endswith("flag"):
        yield from [term(name, bool)] * bool(low)
        return
    if len(values) <= 3 and trait.kind not in ("data", "total", "rare total"):
        text = f"{name}{' = ' if ' ' in name else '='}{' or '.join(map(str, values))}"
        yield term(text, values.__contains__, 5 * (len(values) - 1))
    if trait.kind.endswith("word"):
        return
    yield term(name, lambda value: value >= low, 1, side=1)
    yield term(name, lambda value: value <= high, 3, side=-1)
    for width in _VECTOR_WIDTHS if trait.kind in ("size", "total", "rare total") else ():
        if low and not any(value % width for value in values):
            yield term(f"{name} a multiple of {width}", _remainder(width, is_left=False), 1)
        if all(value % width for value in values) and high > width:
            yield term(f"{name} no multiple of {width}", _remainder(width, is_left=True), 1)


def _remainder(width: int, *, is_left: bool) -> Callable[[int], bool]:
    return lambda value: bool(value % width) == is_left


def _worded(term: Term, terms: Sequence[Term], failing: Sequence[Traits], passing: Sequence[Traits]) -> str:
    """A limit is known only as far as the nearest calls on its two sides show it."""
    if not term.side:
        return term.text
    trait, side = term.trait, term.side
    first = side * min(side * one[trait] for one in failing)
    beyond = [
        side * one[trait]
        for one in passing
        if trait in one
        and not term.holds(one)
        and all(other.holds(one) for other in terms if other is not term)
    ]
    last = side * max(beyond) if beyond else None
    sign = ">=" if side > 0 else "<="
    if isinstance(first, int) and last == first - side:
        is_round = side < 0 or (first > 2 and first % 4 == 0)
        return f"{term.text} {sign} {first:,}" if is_round else f"{term.text} > {last:,}"
    if (
        isinstance(first, int)
        and last
        and side > 0
        and last <= (power := 1 << first.bit_length() - 1) < 1.25 * last
    ):
        if last == power and first < 1.01 * last:
            return f"{term.text} > {last:,}"
        return f"{term.text} above about {power:,} ({last:,} passes, {first:,} fails)"
    return f"{term.text} {sign} {_number(first)}" + ("" if last is None else f" ({_number(last)} passes)")


def _number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"
