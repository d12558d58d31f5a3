"""The verdict, its causes and a row for each node: all that the reports read."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from conformance.arrays import Floats
from conformance.bounds import Profile
from conformance.graph import Node
from conformance.jobs.half.emulator import Kept
from conformance.jobs.half.ranges import Range, format_name, overflows
from conformance.jobs.half.ranking import corrected
from conformance.jobs.half.run import Effect, Study
from conformance.jobs.half.subject import Subject
from conformance.jobs.half.survey import Seen
from conformance.jobs.half.troubles import Trouble
from conformance.jobs.half.weights import Weight
from conformance.judge.results import Verdict

# The worst first, each with its tone on the page.
STATUSES = {
    "breaks": "fail",
    "follows": "known",
    "not run": "plain",
    "overflows": "warn",
    "at risk": "warn",
    "underflows": "known",
    "in range": "pass",
}
_STATUS_OF = {"will": "overflows", "can": "at risk", "lost": "underflows", "small": "underflows"}
_ROUNDING = Trouble("small", "16 bits are too few for what it computes")


@dataclass(frozen=True, eq=False)
class Row:
    node: Node
    status: str
    is_kept: bool
    share: float
    seen: Seen
    weights: Sequence[Weight]
    troubles: Sequence[Trouble]

    @property
    def finding(self) -> str:
        texts = [f"{one.text} {one.condition}".strip() for one in self.troubles]
        return "; ".join([*texts, *filter(None, [self.seen.obstacle])])

    @property
    def inside(self) -> tuple[str, float]:
        return max(self.seen.inside.largest.items(), key=lambda pair: pair[1], default=("", 0.0))

    def weight_range(self, *, folded: bool) -> Range:
        return sum((one.range for one in self.weights if one.is_folded == folded), Range())

    def record(self, profile: Profile) -> dict[str, Any]:
        record = {"name": self.node.name, "op": self.node.label, "status": self.status}
        record |= {"keep_float32": self.is_kept, "share_of_change": self.share}  # type: ignore[dict-item]
        ranges = {
            "weights": self.weight_range(folded=False),
            "folded": self.weight_range(folded=True),
            "output": self.seen.output,
        }
        figures: dict[str, Any] = {}
        for name, one in ranges.items():
            own = _sizes(one.largest, profile) | {
                "subnormal": one.subnormal(profile),
                "flushed": one.flushed(profile),
            }
            figures |= {f"{name}_{key}": value if one.count else None for key, value in own.items()}
        part, size = self.inside
        figures["inside"] = part or None
        figures |= {f"inside_{key}": value if part else None for key, value in _sizes(size, profile).items()}
        return record | figures | {"finding": self.finding}


def _sizes(largest: float, profile: Profile) -> dict[str, float | None]:
    headroom = profile.storage.max / largest if largest else math.inf
    return {"largest": largest, "headroom": headroom if math.isfinite(headroom) else None}


@dataclass(frozen=True, eq=False)
class Answer:
    study: Study

    @property
    def subject(self) -> Subject:
        return self.study.emulator.subject

    @property
    def profile(self) -> Profile:
        return self.study.emulator.profile

    @property
    def format(self) -> str:
        return format_name(self.profile)

    @cached_property
    def overflowing(self) -> list[int]:
        """Where the overflows begin that break the outputs."""
        study = self.study
        if not self.subject.inputs:
            return [
                place
                for place, weights in enumerate(study.weights)
                for one in [one for one in weights if self._is_too_large(one)][:1]
            ]
        return [
            place
            for place in sorted(study.mended.kept)
            if self._has(place, "will") and not self._follows(place, study.mended.kept)
        ]

    def _is_too_large(self, weight: Weight) -> bool:
        return (
            weight.is_emulated
            and not weight.stands_for_infinity
            and overflows(weight.range.largest, self.profile)
        )

    def _has(self, place: int, *kinds: str) -> bool:
        return any(one.kind in kinds for one in self.study.troubles[place])

    def _follows(self, place: int, among: Kept | None = None) -> bool:
        """It reads what has overflowed already."""
        earlier = (one for one in self.study.emulator.before(place) if among is None or one in among)
        return any(overflows(self.study.narrow.seen[one].output.largest, self.profile) for one in earlier)

    @cached_property
    def causes(self) -> list[int]:
        """Those, or else where something vanishes that is needed, or else the kept node that errs most."""
        study, kept = self.study, self.study.mended.kept
        if self.overflowing or not kept:
            return self.overflowing
        small = {place for place in kept if self._has(place, "lost", "small")}
        first = [place for place in sorted(small) if not small & study.emulator.before(place)]
        return first or [max(sorted(kept), key=study.narrow.blame.__getitem__)]

    def _shares(self) -> Floats:
        """An overflow drowns all rounding, so then the causes share the change alike."""
        narrow = self.study.narrow
        blame = np.zeros_like(narrow.blame)
        if narrow.worst and (self.overflowing or any(change.lost for change, _ in narrow.changes.values())):
            blame[self.causes] = 1
        elif narrow.worst:
            sizes = [one.output.count // len(self.subject.inputs) for one in narrow.seen]
            blame = corrected(self.study.emulator, narrow.blame, narrow.worst, sizes)
        return blame / (blame.sum() or 1)

    @cached_property
    def rows(self) -> list[Row]:
        study, shares = self.study, self._shares()
        return [
            Row(
                node,
                self._status(place),
                place in study.mended.kept,
                float(shares[place]),
                study.narrow.seen[place],
                study.weights[place],
                self._troubles(place),
            )
            for place, node in enumerate(self.subject.graph.nodes)
        ]

    def _troubles(self, place: int) -> Sequence[Trouble]:
        own = self.study.troubles[place]
        if place in self.causes and not self.overflowing:
            return [one for one in own if one.kind in ("lost", "small")] or [_ROUNDING]
        return own

    def _status(self, place: int) -> str:
        troubles = self.study.troubles[place]
        if place in self.causes:
            return "breaks"
        if place in self.study.mended.kept or (self._follows(place) and self._has(place, "will", "can")):
            return "follows"
        if (self.subject.inputs or not self.subject.has_weights) and not self.study.narrow.seen[
            place
        ].was_run:
            return "not run"
        return _STATUS_OF[troubles[0].kind] if troubles else "in range"

    @cached_property
    def keep_float32(self) -> list[str]:
        """With the Constant nodes whose values the kept ones need whole, as converters round those apart."""
        names: list[str] = []
        for row in (row for row in self.rows if row.is_kept):
            lost = (one for one in row.weights if self._is_lost(one.range))
            names += [self.subject.holders[one.name] for one in lost if one.name in self.subject.holders]
            names.append(row.node.name)
        return list(dict.fromkeys(names))

    def _is_lost(self, values: Range) -> bool:
        return overflows(values.largest, self.profile) or values.is_coarse(self.profile)

    @cached_property
    def doubt(self) -> str:
        """What keeps a model that does not break from passing, and what would mend that."""
        narrow, graph = self.study.narrow, self.subject.graph
        if not self.subject.has_weights:
            return "what overflows depends on the weights; give the .weights file after the cfg"
        if not self.subject.inputs:
            return "its weights alone do not decide it; give real inputs with --input"
        if narrow.missing:
            row = next(row for row in self.rows if row.seen.obstacle)
            return f"{graph.unit} {row.node.name} cannot be run: {row.seen.obstacle}"
        if not any(one.output.count for one in narrow.seen):
            return "it computes nothing in float32, which is all that converters narrow"
        if not narrow.shows_something:
            return "its inputs or its float32 outputs are all zero, or hold NaN; give real ones with --input"
        return ""

    @property
    def verdict(self) -> Verdict:
        return "fails" if self.causes else "inconclusive" if self.doubt else "conforms"

    def names(self, places: Iterable[int]) -> list[str]:
        return [self.subject.graph.nodes[place].name for place in places]

    def to_json(self, headline: str, pastes: dict[str, str]) -> str:
        study = self.study
        document = {
            "format": 1,
            "verdict": self.verdict,
            "conforms": self.verdict == "conforms",
            "summary": headline,
            "profile": self.profile.name,
            "inputs": len(self.subject.inputs),
            "overflow": self.names(self.overflowing),
            "causes": [
                {"name": self.rows[one].node.name, "finding": self.rows[one].finding} for one in self.causes
            ],
            "keep_float32": self.keep_float32,
            **pastes,
            **_effect_record(study.narrow),
            "with_those_kept": _effect_record(study.mended) if study.mended.kept else None,
            "nodes": [row.record(self.profile) for row in self.rows],
        }
        return json.dumps(document, indent=1, allow_nan=False)


def _effect_record(effect: Effect) -> dict[str, Any]:
    outputs = [
        {
            "name": name,
            "input": given,
            "count": one.count,
            "not_finite": one.lost,
            "rms": one.rms,
            "worst": one.worst,
        }
        for name, (one, given) in effect.changes.items()
    ]
    detections = {"detections": asdict(effect.detections.counts)} if effect.detections else {}
    return {"broken_inputs": effect.broken, "outputs": outputs, **detections}
