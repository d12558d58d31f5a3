"""Typed values from one section, as one darknet reads them, with a warning wherever that may surprise."""

import re
from collections.abc import Collection
from math import isfinite

from conformance.frameworks.darknet.cfg.forks import Fork, other_fork
from conformance.frameworks.darknet.cfg.network import Option
from conformance.frameworks.darknet.cfg.numbers import atof, atoi, to_float32
from conformance.frameworks.darknet.cfg.sections import CfgError, Section, Warnings
from conformance.wording import quote, suggestion

MAX_LIST_LENGTH = 1_000
_MAX_CLUES = 2
_COMMENT = re.compile(r"#|;|//")
# Other frameworks' names. The nearest spelling may be another function, as selu is for silu.
_ACTIVATION_SYNONYMS = {
    "silu": "swish",
    "sigmoid": "logistic",
    "leakyrelu": "leaky",
    "lrelu": "leaky",
    "identity": "linear",
    "none": "linear",
    "hardtanh": "hardtan",
}


class SectionReader:
    def __init__(self, section: Section, fork: Fork, warnings: Warnings) -> None:
        self.section = section
        self.fork = fork
        self._warnings = warnings
        self._keys = fork.keys[section.name]
        self._warn_of_unread_lines()

    def warn(self, message: str, key: str = "") -> None:
        self._warnings.add(self._line(key), message)

    def error(self, message: str, key: str = "") -> CfgError:
        """An error, with the section's first warnings: a misspelt or misread key is often the cause."""
        clues = [clue for clue in self._warnings if clue.line in self.section.key_lines][:_MAX_CLUES]
        hints = "".join(f" (line {line}: {clue})" for line, clue in clues)
        return CfgError(self._line(key), f"[{self.section.name}] {message}{hints}")

    def known(self, **options: Option) -> dict[str, Option]:
        """Those of the options that this darknet has."""
        return {key: value for key, value in options.items() if key in self._keys}

    def text(self, key: str) -> str | None:
        entry = self.section.entries.get(key)
        return entry.value if entry and key in self._keys else None

    def integer(self, key: str, default: int, *, least: int | None = None) -> int:
        text = self.text(key)
        value = default if text is None else self._to_integer(key, text)
        if least is not None and value < least:
            raise self.error(f"{key} must be at least {least}, not {value}", key)
        return value

    def flag(self, key: str) -> bool:
        return self.integer(key, 0) != 0

    def real(self, key: str, default: float) -> float:
        text = self.text(key)
        return to_float32(default) if text is None else self._to_real(key, text)

    def integers(self, key: str, *, comments: bool = False) -> tuple[int, ...]:
        return tuple(self._to_integer(key, item) for item in self._items(key, comments))

    def reals(self, key: str, *, comments: bool = False) -> tuple[float, ...]:
        return tuple(self._to_real(key, item) for item in self._items(key, comments))

    def choice(self, key: str, default: str, choices: Collection[str], fallback: str) -> str:
        name = self.text(key) or default
        if name in choices:
            return name
        if self._warnings.full:
            return fallback
        if _COMMENT.split(name)[0] in choices:
            hint = ": a comment needs a line of its own"
        elif key == "activation" and name in other_fork(self.fork).activations:
            hint = f": only {other_fork(self.fork).name} knows it"
        elif key == "activation" and (own := _ACTIVATION_SYNONYMS.get(name.lower().replace("_", ""))):
            hint = f": {'darknet' if own in choices else other_fork(self.fork).name} calls it {own}"
        else:
            hint = suggestion(name, choices)
        self.warn(f"unknown {key} {quote(name)} becomes {fallback}{hint}", key)
        return fallback

    def activation(self, default: str) -> str:
        name = self.choice("activation", default, self.fork.activations, "relu")
        working_sections = self.fork.activation_sections.get(name)
        if working_sections is not None and self.section.name not in working_sections:
            message = f"activation={name} in [{self.section.name}] gives only zeros"
            self.warn(f"{message} in {self.fork.name}'s CPU code", "activation")
        return name

    def _line(self, key: str) -> int:
        return self.section.entries.get(key, self.section).line

    def _items(self, key: str, comments: bool) -> list[str]:
        text = self.text(key)
        if text is None:
            return []
        if comments:
            text = text.partition("#")[0]
        if text.count(",") >= MAX_LIST_LENGTH:
            raise self.error(f"{key} has more than the limit of {MAX_LIST_LENGTH:,} values", key)
        if "," in "".join(_COMMENT.split(text)[1:]):
            self.warn(f"each comma in the comment after {key} adds a value to the list", key)
        return text.split(",")

    def _to_integer(self, key: str, text: str) -> int:
        value = atoi(text)
        meant, rest = atof(text)
        if meant != value or not _is_whole_number(text, rest):
            self._warn_of_misreading(key, text, value)
        return value

    def _to_real(self, key: str, text: str) -> float:
        meant, rest = atof(text)
        value = to_float32(meant)
        if not isfinite(value) or not _is_whole_number(text, rest.removeprefix("f")):
            self._warn_of_misreading(key, text, value)
        return value

    def _warn_of_misreading(self, key: str, text: str, value: float) -> None:
        written = quote(text) if text else "the empty place beside a comma"
        self.warn(f"{key}: darknet reads {written} as {value:.10g}", key)

    def _warn_of_unread_lines(self) -> None:
        other = other_fork(self.fork)
        for key, entry in self.section.entries.items():
            if self._warnings.full:
                return
            if key in self._keys:
                if entry.value is None:
                    self.warn(f"{key} has no '=' and value; darknet uses its default", key)
                continue
            if key in other.keys.get(self.section.name, ()):
                hint = f": only {other.name} reads it"
            else:
                hint = suggestion(key, self._keys)
            self.warn(f"unused key {quote(key)} in [{self.section.name}]{hint}", key)


def _is_whole_number(text: str, unread: str) -> bool:
    """Whether a number was read, and nothing but a comment follows it."""
    return unread != text and (not unread or _COMMENT.match(unread) is not None)
