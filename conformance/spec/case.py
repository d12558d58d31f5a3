"""A case: an op and its settings. Its id follows from those, and its tensors from the id."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np

from conformance.dialects import DEFAULT_DIALECT, DialectName, arithmetic_of
from conformance.errors import InputError
from conformance.spec.call import Call
from conformance.spec.draw import Draw, QuickDraw
from conformance.spec.registry import OPS

# Settings whose value says enough in an id.
_SELF_EXPLAINING = {"shape", "values", "dialect", "mode", "padding_mode", "activation", "type", "dtype"}
_GENERATED_ID = re.compile(r"([\w.]+)/([^/]+)/([^/]+)\+(crossed|big|again)(?::(\d{1,4}))?")

# Of a generated case: among calls on one shape, on the shapes of fast paths, or on large ones.
Tier = Literal["", "again", "crossed", "big"]


@dataclass(frozen=True, eq=False)
class Case:
    op: str
    settings: Mapping[str, Any]  # what the suite gives; the rest is left to defaults
    seed: int | None = None  # None for the committed data, which goldens were recorded on
    has_golden: bool = False
    tier: Tier = field(default="", kw_only=True)
    step: int = field(default=0, kw_only=True)  # under `again`, how many times a tensor has been changed
    work: int = field(default=0, kw_only=True)  # roughly in elements; 0 if not known
    in_sample: bool = field(default=True, kw_only=True)  # which a run of built-in backends alone takes

    @cached_property
    def id(self) -> str:
        """`op/options/data`, in characters that shells and `-k` take unquoted."""
        options = [
            name for name in dict.fromkeys([*OPS[self.op].options, "dialect"]) if name in self.settings
        ]
        data = [name for name in [*OPS[self.op].draw_keywords, "built_for"] if name not in options]
        words = (
            "+".join(_word(name, self.settings[name]) for name in names if name in self.settings)
            for names in (options, data)
        )
        tier = f"+{self.tier}" * bool(self.tier) + f":{self.step}" * bool(self.step)
        return "/".join([self.op, *(part or "defaults" for part in words)]) + tier

    @property
    def is_big(self) -> bool:
        return self.tier == "big"

    @property
    def dialect(self) -> DialectName:
        return self.settings.get("dialect", DEFAULT_DIALECT)

    @property
    def source(self) -> str | None:
        op = OPS[self.op]
        return op.source_for(self.settings) if op.source_for else op.source

    def call(self) -> Call:
        op = OPS[self.op]
        options = {name: self.settings[name] for name in op.options if name in self.settings}
        options.pop("dialect", None)
        known = {**op.resolve(options), **self.settings, "dialect": arithmetic_of(self.dialect)}
        try:
            drawn = self._drawn_again(known) if self.tier == "again" else self._drawn(self.id, known)
        except InputError as error:
            raise InputError(f"{self.id}: {error}") from error
        given = options | {name: value for name, value in drawn.items() if name in op.keywords}
        return Call(self.op, op.positional(drawn), given, self.dialect, self.settings.get("built_for"))

    def _drawn(self, key: str, known: Mapping[str, Any]) -> Mapping[str, Any]:
        draw = (QuickDraw if self.tier else Draw)(key if self.seed is None else f"{key} {self.seed}")
        with np.errstate(all="ignore"):
            return OPS[self.op].drawn(draw, known)

    def _drawn_again(self, known: Mapping[str, Any]) -> Mapping[str, Any]:
        """The same data whatever the options. Each step changes the far half of one tensor, in turn.

        So a cache is wrong here whether it is keyed by shapes, by some of the tensors, or by their start.
        """
        drawn = dict(self._drawn(self.op, known))
        names = [name for name, tensor in drawn.items() if isinstance(tensor, np.ndarray)]
        rounds, ahead = divmod(self.step, len(names) or 1)
        for version, changed in ((rounds + 1, names[:ahead]), (rounds, names[ahead:])):
            if version and changed:
                other = self._drawn(f"{self.op} {version}", known)
                for name in (name for name in changed if other[name].shape == drawn[name].shape):
                    half = drawn[name].size // 2
                    drawn[name].flat[half:] = other[name].flat[half:]
        return drawn


def case_named(name: str, seed: int | None = None) -> Case | None:
    """The generated case with this id. A substitute is in no list, so its id is all there is of it."""
    parts = _GENERATED_ID.fullmatch(name)
    if not parts or parts[1] not in OPS:
        return None
    settings: dict[str, Any] = {}
    for word in f"{parts[2]}+{parts[3]}".split("+"):
        settings |= _setting(word, OPS[parts[1]].setting_types)
    tier: Any = parts[4]
    case = Case(parts[1], settings, seed, tier=tier, step=int(parts[5] or 0))
    keywords = OPS[case.op].draw_keywords | OPS[case.op].options
    required = {name for name, one in keywords.items() if one.default is one.empty} - {"dialect"}
    return case if case.id == name and required <= settings.keys() else None


def _setting(word: str, types: Mapping[str, Any]) -> dict[str, Any]:
    label, _, text = word.rpartition(":")
    if types.get(word.removeprefix("no_")) in (bool, bool | None):
        return {word.removeprefix("no_"): not word.startswith("no_")}
    # A cost's `type` may be any word, so it is tried last.
    for name in [label] if label else sorted(_SELF_EXPLAINING, key=lambda name: name == "type"):
        for value in (text, text.split("x")) if name in types and word != "defaults" else ():
            with suppress(msgspec.ValidationError, TypeError):
                return {name: msgspec.convert(value, types[name], strict=False)}
    return {}


def _word(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return name if value else f"no_{name}"
    text = "x".join(map(str, value)) if isinstance(value, tuple) else str(value)
    return text if name in _SELF_EXPLAINING else f"{name}:{text}"
