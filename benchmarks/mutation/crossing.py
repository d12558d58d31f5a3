"""More cases than the gate has time for, bred from the committed ones. They show what those miss."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from conformance.errors import InputError
from conformance.frameworks.darknet.ops.network import NETWORK
from conformance.spec import Call
from conformance.spec.case import Case

SMALL = 2048  # elements, in all of a case's tensors
_TRIES_PER_CASE = 3


class Crossed(Case):
    """Not committed, so what only such a case catches has survived the gate."""


def can_vary(case: Case) -> bool:
    """A network's settings do not mix, and torch can crash on a wild grid under other options."""
    return case.op != NETWORK and case.settings.get("points") not in ("huge", "huge-overflowing", "nonfinite")


def crossed(cases: Sequence[Case], seed: int) -> list[Case]:
    """Each takes some settings from another case of its op and dialect, or has another shape."""
    families: dict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in cases:
        if can_vary(case) and _is_small(case.call()):
            families[case.op, case.dialect].append(case)
    committed = {case.id for case in cases}
    bred = {
        child.id: child
        for key, family in families.items()
        for child in _children(family, random.Random(f"{key} {seed}"))
        if child.id not in committed
    }
    return [case for case in bred.values() if _is_usable(case)]


def _children(family: Sequence[Case], chance: random.Random) -> Iterator[Case]:
    # A small family has the most holes.
    for _ in range(_TRIES_PER_CASE * max(len(family), 40)):
        settings = dict(chance.choice(family).settings)
        for donor in chance.choices(family, k=3):
            settings |= {name: value for name, value in donor.settings.items() if chance.random() < 0.4}
        if chance.random() < 0.7:
            settings.pop("built_for", None)
        yield Crossed(family[0].op, _reshaped(settings, chance))


def _reshaped(settings: dict[str, Any], chance: random.Random) -> dict[str, Any]:
    shape = list(settings.get("shape") or ())
    if len(shape) < 4:
        return settings
    if chance.random() < 0.3:
        shape[-2:] = shape[:-3:-1]
    if chance.random() < 0.5:
        axis = chance.randrange(len(shape))
        shape[axis] = chance.choice([1, 2 * shape[axis] or 1])
    return settings | {"shape": tuple(shape)}


def _is_small(call: Call) -> bool:
    return sum(tensor.size for tensor in call.tensors.values()) <= SMALL


def _is_usable(case: Case) -> bool:
    """Valid, small, and with something specified."""
    try:
        call = case.call()
        return _is_small(call) and not all(np.isinf(one.bound).all() for one in call.expect().values())
    except InputError:
        return False
