"""A cfg's text, split into sections of keys and values as darknet's `read_cfg` splits it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from conformance.frameworks.darknet.cfg.network import CfgWarning
from conformance.wording import quote

MAX_LINES = 200_000
MAX_LAYERS = 10_000
MAX_WARNINGS = 1_000
BYTE_ORDER_MARK = "\ufeff"

_DELETE_BLANKS = str.maketrans("", "", " \t\r")
ALIASES = {
    "avg": "avgpool",
    "conn": "connected",
    "conv": "convolutional",
    "deconv": "deconvolutional",
    "local_avg": "local_avgpool",
    "lrn": "normalization",
    "max": "maxpool",
    "network": "net",
    "silence": "empty",
    "soft": "softmax",
}


class CfgError(Exception):
    """A fault at a line. The parser adds the file's name and raises it as an InputError."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")


class Warnings(list[CfgWarning]):
    @property
    def full(self) -> bool:
        return len(self) > MAX_WARNINGS

    def add(self, line: int, message: str) -> None:
        if len(self) == MAX_WARNINGS:
            message = f"further warnings are left out: the limit is {MAX_WARNINGS:,}"
        if not self.full:
            self.append(CfgWarning(line, message))


class Entry(NamedTuple):
    line: int
    value: str | None  # None for a key without `=`


@dataclass(frozen=True)
class Section:
    name: str
    line: int
    entries: dict[str, Entry] = field(default_factory=dict)
    key_lines: set[int] = field(default_factory=set)  # of dropped and duplicate keys too


def split_sections(text: str, warnings: Warnings) -> list[Section]:
    sections: list[Section] = []
    for number, raw_line in enumerate(lines_of(text), start=1):
        line = raw_line.translate(_DELETE_BLANKS)
        if not line or line[0] in "#;":
            continue
        if line[0] == "[":
            start_section(sections, _section_name(line, number), number)
        elif sections:
            _add_entry(sections[-1], line, number, warnings)
        else:
            raise CfgError(number, f"{quote(raw_line.strip())} stands before the first section, [net]")
    return sections


def start_section(sections: list[Section], name: str, line: int) -> None:
    if len(sections) > MAX_LAYERS:
        raise CfgError(line, f"more than the limit of {MAX_LAYERS:,} layers")
    sections.append(Section(name, line))


def lines_of(text: str) -> list[str]:
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise CfgError(line, "has a NUL byte: this is a binary file, or UTF-16 text (save it as UTF-8)")
    ending = "\n" if "\n" in text else "\r"
    if text.count(ending) > MAX_LINES:
        raise CfgError(MAX_LINES + 1, f"more than the limit of {MAX_LINES:,} lines")
    return text.removeprefix(BYTE_ORDER_MARK).split(ending)


def _section_name(line: str, number: int) -> str:
    name, bracket, rest = line[1:].partition("]")
    if not bracket:
        raise CfgError(number, f"unknown section {quote(line)}: the closing bracket is missing")
    if rest:
        fault = "darknet allows nothing after the bracket, except under --dialect hank-ai"
        raise CfgError(number, f"unknown section {quote(line)}: {fault}")
    return ALIASES.get(name, name)


def _add_entry(section: Section, line: str, number: int, warnings: Warnings) -> None:
    key, equals, value = line.partition("=")
    section.key_lines.add(number)
    if equals and not value:
        warnings.add(number, f"{quote(key)} has no value; darknet drops the line")
    elif key in section.entries:
        first = section.entries[key].line
        warnings.add(number, f"duplicate key {quote(key)} is ignored; darknet uses the first, line {first}")
    else:
        section.entries[key] = Entry(number, value if equals else None)
