"""A design for an op that declares none, worked out from its suites and by trying its reference.

The smallest case is grown along each axis that the reference lets grow. An axis of another shape follows
the axis of `shape` that it has always equalled.
"""

import itertools
import math
import tracemalloc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from conformance.spec.case import Case
from conformance.spec.covering import completed, named_values
from conformance.spec.design import NO_DESIGN, Design, Extent, Settings, each
from conformance.spec.op import Op

_VALUES_PER_OPTION = 3
# On an axis that costs its square, as attention's does. The probes have a quarter of this, and then all.
_LONGEST_QUADRATIC = 260
_MOST_LINEAR_GROWTH = 7


@dataclass(frozen=True)
class _Growth:
    base: Settings
    follows: Mapping[str, tuple[int | None, ...]]  # by setting: the axis of `shape` behind each of its own
    steps: Mapping[int, int]  # by axis that can grow: what its length must be a multiple of
    quadratic: Sequence[int] = ()

    def resized(self, lengths: Mapping[int, int]) -> Settings:
        return {
            name: tuple(
                old if axis is None else lengths.get(axis, old)
                for axis, old in zip(axes, self.base[name], strict=True)
            )
            for name, axes in self.follows.items()
        }

    def fit(self, extent: Extent, settings: Settings) -> Settings | None:
        batch, channels, height, width = extent.shape
        rank = len(self.base["shape"])
        wanted = {
            1: [batch * channels * height * width],
            2: [batch * height, channels * width],
            3: [batch, channels, height * width],
        }.get(rank, [batch, channels, *[2] * (rank - 4), height, width])
        lengths = {axis: -(-wanted[axis] // step) * step for axis, step in self.steps.items()}
        lengths |= {
            axis: min(
                lengths[axis], _LONGEST_QUADRATIC // self.steps[axis] * self.steps[axis] or self.steps[axis]
            )
            for axis in self.quadratic
        }
        return {**self.base, **settings, **self.resized(lengths)}

    def work(self, settings: Settings) -> int:
        largest = max(math.prod(settings[name]) for name in self.follows)
        return largest * math.prod(max(settings["shape"][axis] // 16, 1) for axis in self.quadratic)


def inferred_design(op: Op, examples: Sequence[Case]) -> Design:
    shaped = [case.settings for case in examples if all(case.settings.get("shape") or [0])]
    if not shaped:
        return NO_DESIGN
    rank = len(shaped[0]["shape"])
    shaped = [settings for settings in shaped if len(settings["shape"]) == rank]
    plainest = min(shaped, key=lambda one: (len(one.keys() & op.options.keys()), math.prod(one["shape"])))
    defaults = {name for name in named_values(op) if op.options[name].default is not op.options[name].empty}
    base = {name: value for name, value in plainest.items() if name not in {"values", *defaults}}
    follows = {
        name: tuple(_followed(name, place, shaped) for place in range(-len(value), 0))
        for name, value in base.items()
        if isinstance(value, tuple) and name.endswith("shape")
    }
    others = {
        name: list(
            dict.fromkeys(one[name] for one in shaped if one.get(name, base.get(name)) != base.get(name))
        )
        for name in op.options
        if name not in (*named_values(op), *follows)
    }
    extras = each(**{name: values[:_VALUES_PER_OPTION] for name, values in others.items()})
    # Only the data that the suites use are known to be in the op's domain.
    patterns = dict.fromkeys(one.get("values") for one in shaped)
    data = each(values=[None, "spikes"] if patterns.keys() & {None, "normal"} else list(patterns)[:1])
    hazards = each(values=[pattern for pattern in patterns if pattern not in (None, "normal")])
    design = completed(op, Design(extras=extras, data=data, hazards=hazards))
    base |= data[0]
    combinations = [
        {name: value for one in chosen for name, value in one.items()}
        for chosen in itertools.product(*design.paths)
    ]
    variants = [one for one in (*combinations, *extras, *design.rare) if _runs(op, base | dict(one))]
    growth = _growth(op, _Growth(base, follows, {}), variants)

    def fit(extent: Extent, settings: Settings) -> Settings | None:
        options = {name: value for name, value in settings.items() if name != "values"}
        # An extra with other paths than it was tried with may be no valid call.
        return growth.fit(extent, settings) if options in variants else None

    return replace(design, fit=fit, work=growth.work) if growth.steps else NO_DESIGN


def _followed(name: str, place: int, examples: Sequence[Settings]) -> int | None:
    """`place` counts from the end, as broadcasting does. An axis of 1 throughout is taken to broadcast."""
    rank = len(examples[0]["shape"])
    if name == "shape":
        return rank + place
    having = [one for one in examples if len(one.get(name) or ()) >= -place]
    equal = [axis for axis in range(rank) if all(one[name][place] == one["shape"][axis] for one in having)]
    is_broadcast = all(one[name][place] == 1 for one in having)
    return None if is_broadcast else min(equal, key=lambda axis: abs(axis - rank - place), default=None)


def _growth(op: Op, growth: _Growth, variants: Sequence[Settings]) -> _Growth:
    steps: dict[int, int] = {}
    grown: dict[int, int] = {}
    quadratic = []
    for axis, length in enumerate(growth.base["shape"]):
        for step in dict.fromkeys([1, 2, 4, 8, length]):
            # A length that is a multiple of nothing else, and one that is a multiple of much.
            tried = [
                growth.resized(grown | {axis: times * step})
                for times in (1, 4, 11 if length != 11 * step else 7)
            ]
            if variants and all(
                _runs(op, {**growth.base, **one, **shapes}) for one in variants for shapes in tried
            ):
                steps[axis], grown[axis] = step, 3 * step
                break
    for axis, step in steps.items():
        lengths = (-(-_LONGEST_QUADRATIC // share // step) * step for share in (4, 1))
        short, long = (
            _peak_bytes(op, {**growth.base, **variants[0], **growth.resized(grown | {axis: one})})
            for one in lengths
        )
        quadratic += [axis] * (long > _MOST_LINEAR_GROWTH * short)
    return replace(growth, steps=steps, quadratic=quadratic)


def _runs(op: Op, settings: Settings) -> bool:
    try:
        Case(op.name, settings).call().expect()
    except Exception:  # a user's reference may refuse a shape in any way
        return False
    return True


def _peak_bytes(op: Op, settings: Settings) -> int:
    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    tracemalloc.reset_peak()
    before, _ = tracemalloc.get_traced_memory()
    _runs(op, settings)
    _, peak = tracemalloc.get_traced_memory()
    if not was_tracing:
        tracemalloc.stop()
    return peak - before
