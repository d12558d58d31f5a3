"""Counts, lists and quotations in messages."""

import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence

_LONGEST_QUOTE = 60
_MOST_NAMES = 12


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def spans(names: Collection[str], separator: str = ", ") -> str:
    """Numbers as ranges; of other names, the first few."""
    if not all(name.isdecimal() for name in names):
        return listed(names if isinstance(names, Sequence) else sorted(names), _MOST_NAMES)
    indices = set(map(int, names))
    starts = sorted(index for index in indices if index - 1 not in indices)
    ends = sorted(index for index in indices if index + 1 not in indices)
    pairs = zip(starts, ends, strict=True)
    return separator.join(f"{start}-{end}" if end > start else str(start) for start, end in pairs)


def natural_order(name: str) -> list[str]:
    """A key under which `layer2` comes before `layer10`."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"([0-9]+)", name)]


def quote(text: str) -> str:
    """The user's text for a message: short, and with invisible and look-alike characters spelt out."""
    return ascii(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def suggestion(word: str, candidates: Iterable[str]) -> str:
    from difflib import get_close_matches  # only faulty input pays for the import

    by_lower_case = {candidate.lower(): candidate for candidate in candidates}
    matches = get_close_matches(word[:_LONGEST_QUOTE].lower(), by_lower_case, n=1, cutoff=0.7)
    return f"; did you mean {by_lower_case[matches[0]]}?" if matches else ""


def command_line(words: Iterable[object], flags: Mapping[str, object]) -> str:
    """A list repeats its flag, True gives it alone, and None or False leaves it out."""
    line = ["conformance", *map(str, words)]
    for flag, given in flags.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            line += [] if value is None or value is False else [flag] if value is True else [flag, str(value)]
    return shlex.join(line)
