"""Cases that take the place of those that a port declines, so that a narrow port meets every size and extra.

A substitute keeps its original's size and extra as far as the port allows, and takes the nearest paths
that the port has accepted.
"""

import math
import zlib
from collections.abc import Iterable, Sequence
from functools import cached_property

from conformance.spec.case import Case
from conformance.spec.covering import Choice, Generated, Maker
from conformance.spec.design import Extent
from conformance.spec.generated import maker_of
from conformance.spec.registry import OPS

_GROWTH, _ALWAYS_AFFORDABLE = 4, 1 << 21
_TRIES = 8


class Substitutes:
    def __init__(self, cases: Sequence[Case]) -> None:
        """`cases` are those of one op that the port will be given."""
        self._first, self._ids = cases[0], {case.id for case in cases}
        self._choices: dict[Choice, None] = {}
        self._extents: set[Extent] = set()

    def accepted(self, cases: Iterable[Case]) -> None:
        for case in (case for case in cases if isinstance(case, Generated)):
            self._extents.add(case.extent)
            # An extra may have overridden the very setting that the port would decline.
            if self._maker.design.keeps_paths(case.rest):
                self._choices[case.choice] = None

    def of(self, declined: Iterable[Case]) -> list[Case]:
        found = (self._substitute(case) for case in declined if isinstance(case, Generated))
        new = {case.id: case for case in found if case and case.id not in self._ids}
        self._ids |= new.keys()
        return list(new.values())

    @cached_property
    def _maker(self) -> Maker:
        return maker_of(OPS[self._first.op], self._first.seed)

    def _substitute(self, case: Generated) -> Case | None:
        def remoteness(choice: Choice) -> tuple[int, int]:
            # The steps of the walk must stay alike; other cases should spread over what the port takes.
            spread = zlib.crc32(f"{case.id * (case.tier != 'again')}{choice}".encode())
            return sum(one != other for one, other in zip(choice, case.choice, strict=True)), spread

        for choice in sorted(self._choices, key=remoteness)[:_TRIES]:
            other = self._maker.case(
                case.tier, self._accepted_like(case.extent), choice, case.rest, case.step
            )
            if other and other.work <= max(_GROWTH * case.work, _ALWAYS_AFFORDABLE):
                return other
        return None

    def _accepted_like(self, extent: Extent) -> Extent:
        """With what all accepted sizes have in common: one item, a square plane, or a multiple on an axis."""
        if extent in self._extents:
            return extent
        if all(one.batch == 1 for one in self._extents):
            extent = extent._replace(batch=1, height=extent.height * extent.batch)
        if all(one.height == one.width > 1 for one in self._extents):
            side = math.isqrt(extent.height * extent.width - 1) + 1
            extent = extent._replace(height=side, width=side)
        steps = (math.gcd(*lengths) for lengths in zip(*self._extents, strict=True))
        return Extent(*(-(-length // step) * step for length, step in zip(extent, steps, strict=True)))
