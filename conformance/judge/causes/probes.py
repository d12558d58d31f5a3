"""Further calls around a failing case, each with one setting changed, which show what the failure needs."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from conformance.judge.causes.guesses import choices_of
from conformance.judge.causes.observations import CallObservation
from conformance.spec import OPS, Call, Case

Run = Callable[[Case], CallObservation | None]  # None where the port declined it, or it shows nothing
# The places in a case's settings that hold one number: a name, and an index if that is a shape.
Knob = tuple[tuple[str, int | None], ...]

_MOST_CALLS = 192
_MOST_WORK = 1 << 24
_MOST_SECONDS = 30  # of the port's and the reference's together
_MOST_OWN_SECONDS = 8  # of the reference's
_SMALL = 1 << 11
_CHEAP = 1 << 15
_WIDTHS = (2, 4, 8, 16, 32, 64)
_REPAIR_REACH = 128


@dataclass
class Prober:
    run: Run
    found: dict[str, CallObservation | None] = field(default_factory=dict)
    _work: int = 0
    _seconds: float = 0
    _own_seconds: float = 0

    @property
    def observations(self) -> list[CallObservation]:
        return [one for one in self.found.values() if one]

    def explore(self, case: Case, work: int, is_failing: Callable[[CallObservation], bool]) -> None:
        def fails(other: Case | None) -> bool | None:
            seen = other and self._observed(other)
            return is_failing(seen) if seen else None

        for knob in sorted(_knobs(case), key=lambda knob: (-len(knob), -_value(case, knob))):
            while work > _SMALL and (smaller := self._smaller(case, knob, fails)):
                case, work = smaller, getattr(self.found[smaller.id], "work", work)
        is_cheap = work <= _CHEAP
        edges = [edge for knob in _knobs(case) if (edge := self._edge(case, knob, fails))]
        # Just short of the limit on one size, does a larger other size cross it too?
        for knob, passing in edges[: None if is_cheap else 2]:
            for other in _knobs(passing):
                if not set(other) & set(knob):
                    fails(_turned(passing, other, 2 * _value(passing, other)))
        for reworded in _other_words(case, most=16 if is_cheap else 2):
            fails(reworded)
        for knob in _knobs(case):
            value = _value(case, knob)
            rounded = [value + -value % width for width in _WIDTHS]
            for larger in dict.fromkeys(
                [value + 1, *rounded, *[value + 2, 2 * value, 2 * value + 1] * is_cheap]
            ):
                is_size = knob[0][1] is not None
                if value < larger and work * (larger / max(value, 1)) ** (2 - is_size) <= max(
                    2 * work, _CHEAP
                ):
                    fails(_turned(case, knob, larger))

    def _observed(self, case: Case) -> CallObservation | None:
        is_spent = len(self.found) >= _MOST_CALLS or self._work > _MOST_WORK or self._seconds > _MOST_SECONDS
        if case.id not in self.found and not is_spent and self._own_seconds < _MOST_OWN_SECONDS:
            start, own = time.monotonic(), time.process_time()
            seen = self.found[case.id] = self.run(case)
            self._seconds += time.monotonic() - start
            self._own_seconds += time.process_time() - own
            if seen:
                seen.is_probe = True
            self._work += seen.work if seen else 0
        return self.found.get(case.id)

    def _smaller(self, case: Case, knob: Knob, fails: Callable[[Case | None], bool | None]) -> Case | None:
        value = _value(case, knob)
        for divisor in (16, 2):
            other = _turned(case, knob, value // divisor) if value >= 2 * divisor else None
            if other and _value(other, knob) < value and fails(other):
                return other
        return None

    def _edge(
        self, case: Case, knob: Knob, fails: Callable[[Case | None], bool | None]
    ) -> tuple[Knob, Case] | None:
        """Bisect for the largest value below the case's own that passes."""
        low, high, passing = 0, _value(case, knob), None
        wanted = 1 if high > 1 else 0
        while wanted < high:
            other = _turned(case, knob, wanted)
            value = _value(other, knob) if other else wanted
            verdict = fails(other) if wanted <= value < high else None
            if verdict:
                high = value
            else:
                low, passing = (value, other) if verdict is False else (wanted, passing)
            wanted = max((low + high) // 2, low + 1)
        return (knob, passing) if passing else None


def _settings(case: Case) -> dict[str, Any]:
    """With the defaults of those left out, unless they follow other settings."""
    op = OPS[case.op]
    defaults = {name: one.default for name, one in (op.draw_keywords | op.options).items()}
    return {name: one for name, one in defaults.items() if isinstance(one, int | float | str)} | dict(
        case.settings
    )


def _knobs(case: Case) -> list[Knob]:
    """Each number by itself, and equal ones together, as the channels and groups of a depthwise layer."""
    places: dict[tuple[str, int | None], int] = {}
    for name, value in _settings(case).items():
        if type(value) is int and name in (*case.settings, *OPS[case.op].draw_keywords):
            places[name, None] = value
        elif isinstance(value, tuple) and name not in OPS[case.op].options and name != "built_for":
            places |= {(name, index): one for index, one in enumerate(value) if type(one) is int}
    tied = (
        tuple(place for place in places if places[place] == value and place[1] in (None, 1))
        for value in sorted(set(places.values()) - {0, 1})
    )
    return [*(knob for knob in tied if len(knob) > 1), *((place,) for place in places if places[place] >= 0)]


def _value(case: Case, knob: Knob) -> int:
    name, index = knob[0]
    value = _settings(case)[name]
    return int(value if index is None else value[index])


def _turned(case: Case, knob: Knob, value: int) -> Case | None:
    """Where the op refuses that value, the channels are raised until it does not."""
    settings = _settings(case)
    changes: dict[str, Any] = {}
    for name, index in knob:
        old = changes.get(name, settings[name])
        changes[name] = value if index is None else (*old[:index], value, *old[index + 1 :])
    shape = changes.get("shape", settings.get("shape", ()))
    is_repairable = len(shape) > 1 and (knob == (("shape", 1),) or knob[0][0] in OPS[case.op].options)
    for more in range(_REPAIR_REACH if is_repairable else 1):
        repair = {"shape": (shape[0], shape[1] + more, *shape[2:])} if more else {}
        if other := _valid(case, changes | repair):
            return other
    return None


def _other_words(case: Case, most: int) -> Iterator[Case | None]:
    op, settings = OPS[case.op], _settings(case)
    for name, keyword in (op.draw_keywords | op.options).items():
        others = [one for one in choices_of(keyword.annotation) if one != settings.get(name)]
        if name in case.settings and not others and isinstance(keyword.default, int | float | tuple):
            others = [keyword.default] * (keyword.default != settings[name] and name in op.options)
        if isinstance(value := settings.get(name), float):
            others.append(value / 2)
        yield from (_valid(case, {name: one}) for one in others[: most * (name != "dialect")])


def _valid(case: Case, changes: Mapping[str, Any]) -> Case | None:
    op = OPS[case.op]
    other = replace(case, settings={**case.settings, **changes}, has_golden=False)
    try:
        for name, value in changes.items():
            msgspec.convert(value, (op.draw_keywords | op.options)[name].annotation)
        call: Call = other.call()
    except Exception:  # any op's own way to refuse settings that do not fit each other
        return None
    return other if all(x.size for x in call.inputs) else None
