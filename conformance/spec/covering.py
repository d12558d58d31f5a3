"""From an op's design to its cases: a walk on one shape, then a covering of small sizes, then large ones."""

import itertools
import math
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args, get_origin

from conformance.spec.case import Case, Tier
from conformance.spec.design import Design, Extent, Factor, Settings, each
from conformance.spec.op import Op
from conformance.spec.registry import OPS

Choice = tuple[int, ...]  # of each path, the alternative

_MOST_AS_PATH = 4
_MOST_COMBINATIONS = 24
# A case may cost this much more than its size suggests, as a large window does.
_GROWTH, _ALWAYS_AFFORDABLE = 6, 1 << 17
_AFFORDABLE_FOR_ONE_PORT = 1 << 20
_TRIES = 4
_BASIC_SIZES = 3  # the first of a list, which are aligned in part and have tails in part
_MORE_SIZES_PER_EXTRA = 2
_ONE_SAMPLED_IN = 9


@dataclass(frozen=True, eq=False, kw_only=True)
class Generated(Case):
    """It knows what it was made of, so that another can take its place."""

    extent: Extent
    choice: Choice
    rest: Settings  # its data and its extra
    in_sample: bool = False


@dataclass(frozen=True)
class Maker:
    op: str
    design: Design
    seed: int | None

    def case(
        self, tier: Tier, extent: Extent, choice: Choice, rest: Settings, step: int = 0
    ) -> Generated | None:
        chosen: dict[str, Any] = {}
        for path, index in zip(self.design.paths, choice, strict=True):
            chosen |= path[index]
        settings = self.design.fit(extent, {**chosen, **rest})
        if settings is None:
            return None
        work = self.design.work(settings)
        made_of: dict[str, Any] = {"extent": extent, "choice": choice, "rest": rest}
        return Generated(self.op, settings, self.seed, tier=tier, step=step, work=work, **made_of)


def named_values(op: Op) -> dict[str, tuple[Any, ...]]:
    """The options that list their values, each with its default first."""
    found = {}
    for name, option in op.options.items():
        kind = option.annotation
        values = (False, True) if kind is bool else get_args(kind) if get_origin(kind) is Literal else ()
        if values and name != "dialect":  # a design says which darknets have the op
            found[name] = tuple(sorted(values, key=lambda value: value != option.default))
    return found


def completed(op: Op, design: Design) -> Design:
    paths, rare = list(design.paths), list(design.rare)
    mentioned = {name for one in itertools.chain(*paths, design.extras, rare) for name in one}
    for name, values in named_values(op).items():
        if name not in mentioned:
            factor = each(
                **{name: [None if value == op.options[name].default else value for value in values]}
            )
            if len(factor) <= _MOST_AS_PATH and math.prod(map(len, [*paths, factor])) <= _MOST_COMBINATIONS:
                paths.append(factor)
            else:
                rare += filter(None, factor)
    return replace(design, paths=paths, rare=rare)


def cases_of(maker: Maker) -> list[Case]:
    """Cases of one shape are neighbours. The big ones go by rising work, those that matter most first."""
    crossed = sorted(_crossed(maker), key=lambda case: (maker.design.small.index(case.extent), case.choice))
    big = sorted(_big(maker), key=lambda case: case.work)
    completing = sorted(_completing(maker, big), key=lambda case: case.work)
    cases: dict[str, Case] = {}
    for case in (*filter(None, _walk(maker)), *crossed, *big):
        # By hash, so that a new case changes no other's place in the sample.
        is_drawn = zlib.crc32(case.id.encode()) % _ONE_SAMPLED_IN == 0
        cases.setdefault(case.id, replace(case, in_sample=True) if is_drawn else case)
    for case in completing:
        cases.setdefault(case.id, case)
    return list(cases.values())


def _walk(maker: Maker) -> Iterator[Generated | None]:
    """Each call differs from the one before in one thing: a path, an extra, a tensor or an axis."""
    design = maker.design
    if not design.small:
        return
    plain, data, usual = design.small[0], design.data[0], (0,) * len(design.paths)
    for choice in reversed(_gray_code([len(path) for path in design.paths])):
        yield maker.case("again", plain, choice, data)
    steps = itertools.count(1)
    for extra in design.extras:
        step = next(steps)
        yield from (maker.case("again", plain, usual, {**data, **one}, step) for one in ({}, extra))
    yield from (maker.case("again", plain, usual, {**data, **one}) for one in design.rare)
    tensors = len(OPS[maker.op].parameters) - len(OPS[maker.op].options)
    for _ in range(min(tensors, 8) + 1):
        yield maker.case("again", plain, usual, data, next(steps))
    # One axis at a time, and from wide to tall, which keeps the number of elements.
    wide = plain._replace(width=2 * plain.width)
    tall = wide._replace(height=wide.width, width=wide.height)
    deep = plain._replace(channels=2 * plain.channels)
    for extent in (wide, tall, plain, deep, deep._replace(batch=2)):
        yield maker.case("again", extent, usual, data, next(steps))


def _gray_code(lengths: Sequence[int]) -> list[Choice]:
    choices: list[Choice] = [()]
    for length in lengths:
        ways = range(length), range(length)[::-1]
        choices = [(*start, last) for place, start in enumerate(choices) for last in ways[place % 2]]
    return choices


def _crossed(maker: Maker) -> Iterator[Generated]:
    design, covering = maker.design, _Covering(maker, "crossed")
    count = design.small_cases or max(map(len, [*design.paths, design.data[:2]]))
    for extent in design.small[1:]:
        if count == math.prod(map(len, design.paths)):
            for combination in itertools.product(*design.paths):
                yield from covering.cases(extent, 1, *combination)
        else:
            yield from covering.cases(extent, count)
    later = itertools.cycle(design.small[_BASIC_SIZES:] or design.small)
    for extra in design.extras:
        for extent in (*design.small[1:_BASIC_SIZES], *itertools.islice(later, _MORE_SIZES_PER_EXTRA)):
            yield from covering.cases(extent, 1, extra)
    first_path = design.paths[0] if design.paths else [{}]
    additions = [one for one in design.extras if not any(one.keys() & path.keys() for path in first_path)]
    for other in (*design.hazards, *additions, *design.data[1:]):
        for place, path in enumerate(first_path):
            # Every alternative gets an aligned size, and the most common ones all three.
            basic = design.small[:_BASIC_SIZES]
            for extent in basic if place < design.common else basic[::2][place % 2 :][:1]:
                yield from covering.cases(extent, 1, other, path)


def _big(maker: Maker) -> Iterator[Generated]:
    design, covering = maker.design, _Covering(maker, "big")
    for extent in design.large:
        yield from covering.cases(extent, design.large_cases)
    for extra, extent in zip(design.extras, itertools.cycle(design.large[:3]), strict=False):
        yield from covering.cases(extent, 1, extra)
    # The costliest cases go to the most common alternatives first.
    covering = _Covering(maker, "big")
    for extent in sorted(design.largest, key=lambda extent: -extent.volume):
        yield from covering.cases(extent, 1)
    covering = _Covering(maker, "big", affordable=math.inf)
    for extent, *fixed in design.real:
        yield from covering.cases(extent, 1, *fixed)


def _completing(maker: Maker, earlier: Sequence[Generated]) -> Iterator[Generated]:
    """So that all alternatives and data meet every large size, and the most common ones the largest too."""
    design, covering = maker.design, _Covering(maker, "big", affordable=_AFFORDABLE_FOR_ONE_PORT)
    met = {
        (case.extent, *one)
        for case in earlier
        for one in enumerate(case.choice)
        if design.keeps_paths(case.rest)
    }
    for extent in (*design.large, *design.largest):
        for place, path in enumerate(design.paths):
            for index, one in enumerate(
                path if extent in design.large else path[: 1 if place else design.common]
            ):
                for case in covering.cases(extent, 1, one) if (extent, place, index) not in met else ():
                    met |= {(extent, *chosen) for chosen in enumerate(case.choice)}
                    yield case
    for one in design.extras:
        for extent in design.large[:_BASIC_SIZES]:
            yield from covering.cases(extent, 1, one)
    met_data = {(case.extent, str(case.rest)) for case in earlier}
    for extent, data in itertools.product(design.large, design.data):
        yield from covering.cases(extent, 1, data) if (extent, str(data)) not in met_data else ()


class _Covering:
    """Chooses each alternative as the one that has least often met the size, and those chosen before it."""

    def __init__(self, maker: Maker, tier: Tier, *, affordable: float = _ALWAYS_AFFORDABLE) -> None:
        self._maker, self._tier, self._affordable = maker, tier, affordable
        self._factors: list[Factor] = [*maker.design.paths, maker.design.data]
        self._met: Counter[tuple[object, tuple[int, int]]] = Counter()

    def cases(self, extent: Extent, count: int, *fixed: Settings) -> Iterator[Generated]:
        extra = {name: value for one in fixed if not self._is_listed(one) for name, value in one.items()}
        most = max(_GROWTH * extent.volume, self._affordable)
        seen: set[Choice] = set()
        for _ in range(count * _TRIES + max(map(len, self._factors))):
            if len(seen) == count:
                return
            *choice, data = chosen = self._next(extent, fixed, str(extra))
            case = self._maker.case(self._tier, extent, tuple(choice), {**self._factors[-1][data], **extra})
            if case and case.work <= most and chosen not in seen:
                seen.add(chosen)
                yield case

    def _is_listed(self, settings: Settings) -> bool:
        return any(settings in factor for factor in self._factors)

    def _next(self, extent: Extent, fixed: Sequence[Settings], extra: str) -> Choice:
        met, chosen = self._met, list[tuple[int, int]]()
        for place, factor in enumerate(self._factors):
            among = [(place, index) for index, one in enumerate(factor) if one in fixed]
            among = among or [(place, index) for index in range(len(factor))]
            others = (extra, *chosen)
            best = min(among, key=lambda one: (met[extent, one], sum([met[other, one] for other in others])))
            for other in (extent, *others):
                met[other, best] += 1
            chosen.append(best)
        return tuple(index for _, index in chosen)
