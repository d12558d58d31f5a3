"""A case: an op and its settings. Its id follows from those, and its tensors from the id."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from conformance.dialects import DEFAULT_DIALECT, DialectName, arithmetic_of
from conformance.errors import InputError
from conformance.spec.call import Call
from conformance.spec.draw import Draw
from conformance.spec.registry import OPS

# Settings whose value says enough in an id.
_SELF_EXPLAINING = {"shape", "values", "dialect", "mode", "padding_mode", "activation", "type", "dtype"}


@dataclass(frozen=True, eq=False)
class Case:
    op: str
    settings: Mapping[str, Any]  # what the suite gives; the rest is left to defaults
    seed: int | None = None  # None for the committed data, which goldens were recorded on
    has_golden: bool = False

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
        return "/".join([self.op, *(part or "defaults" for part in words)])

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
        draw = Draw(self.id if self.seed is None else f"{self.id} {self.seed}")
        try:
            with np.errstate(all="ignore"):
                drawn = op.drawn(draw, known)
        except InputError as error:
            raise InputError(f"{self.id}: {error}") from error
        given = options | {name: value for name, value in drawn.items() if name in op.keywords}
        return Call(self.op, op.positional(drawn), given, self.dialect, self.settings.get("built_for"))


def _word(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return name if value else f"no_{name}"
    text = "x".join(map(str, value)) if isinstance(value, tuple) else str(value)
    return text if name in _SELF_EXPLAINING else f"{name}:{text}"
