"""Mistakes in splitting a cfg into sections, keys and values."""

import re

from conformance.errors import InputError
from conformance.frameworks.darknet import Layer, Network
from conformance.frameworks.darknet.mistakes.cfg_edits import (
    Changes,
    Keys,
    lines_of,
    sections_of,
    with_keys,
    with_lines,
)
from conformance.frameworks.darknet.mistakes.misreadings import Files, misreading

_INTEGER_KEYS = ("filters", "size", "stride", "pad", "padding", "groups", "output", "classes")
_BLANK_BEFORE_EQUALS = re.compile(r"\s*\w+[ \t]+=")


@misreading
def cfg_last_key_wins(files: Files, network: Network) -> Files | None:
    """Keeps the last of two equal keys, as a dictionary does.

    Keep the first.
    """
    lines = lines_of(files)
    for section in sections_of(files.cfg)[1:]:
        for number in sorted(section.key_lines):
            key, _, value = "".join(lines[number - 1].split()).partition("=")
            if value and key in section.entries:
                lines[section.entries[key].line - 1] = lines[number - 1]
    return with_lines(files, network, lines)


@misreading
def cfg_sections_merged(files: Files, network: Network) -> Files | None:
    """Keys the sections by name, as an INI parser does, so sections of one name become one.

    Keep a list of sections: each is a layer.
    """
    sections = sections_of(files.cfg)
    merged: dict[str, dict[str, str]] = {}
    for section in sections:
        keys = {key: f"{key}={entry.value}" for key, entry in section.entries.items() if entry.value}
        merged.setdefault(section.name, {}).update(keys)
    if len(merged) == len(sections):
        return None
    return with_lines(
        files, network, ("\n".join([f"[{name}]", *keys.values()]) for name, keys in merged.items())
    )


@misreading
def cfg_keys_inherited(files: Files, network: Network) -> Files | None:
    """Keeps a section's keys for the next of its kind, which inherits those that it leaves out.

    Start each section from the defaults.
    """
    seen: dict[str, dict[str, str]] = {}

    def inherit(layer: Layer, keys: Keys) -> Changes:
        earlier = seen.setdefault(layer.type, {})
        earlier.update(keys)
        return {key: value for key, value in earlier.items() if key not in keys}

    return with_keys(files, network, inherit)


@misreading
def cfg_blank_required(files: Files, network: Network) -> Files | None:
    """Splits the sections at blank lines, and so misses a header with none before it.

    Start a section at every line that begins with a bracket.
    """
    lines = lines_of(files)
    for layer in network.layers:
        before = (line.strip() for line in lines[layer.line - 2 :: -1])
        if next(line for line in before if not line.startswith(("#", ";"))):
            lines[layer.line - 1] = "run_on"
    return with_lines(files, network, lines)


@misreading
def cfg_blank_ends_section(files: Files, network: Network) -> Files | None:
    """Ends a section at a blank line, and loses the keys after it.

    Skip blank lines: a section lasts until the next header.
    """
    lines = lines_of(files)
    for section in sections_of(files.cfg)[1:]:
        has_ended = False
        for index in range(section.line, max(section.key_lines, default=0)):
            has_ended |= not lines[index].strip()
            if has_ended:
                lines[index] = ""
    return with_lines(files, network, lines)


@misreading
def cfg_last_line_lost(files: Files, network: Network) -> Files | None:
    """Loses the last line of a cfg that does not end with a newline.

    Parse what is left at the end of the file as a line.
    """
    *lines, last = lines_of(files)
    return with_lines(files, network, lines) if last.strip()[:1] not in ("", "#", ";") else None


@misreading
def cfg_whitespace(files: Files, network: Network) -> Files | None:
    """Trims only the ends of a line, and so misses a key with a space before its `=`.

    Delete every space and tab from a line before splitting it.
    """
    first = network.layers[0].line
    lines = lines_of(files)
    lines[first:] = ("" if _BLANK_BEFORE_EQUALS.match(line) else line for line in lines[first:])
    return with_lines(files, network, lines)


@misreading
def cfg_carriage_return(files: Files, network: Network) -> Files | None:
    """Keeps the carriage return of a CRLF line, so no activation's name matches and none is applied.

    Delete carriage returns with the other blanks.
    """
    if "\r\n" not in files.cfg:
        return None
    return with_keys(
        files,
        network,
        lambda _, keys: {"activation": "linear"} if keys.get("activation", "linear") != "linear" else None,
    )


@misreading
def cfg_strict_number(files: Files, network: Network) -> Files | None:
    """Rejects a number that other text follows, such as a comment.

    Read the leading digits and ignore the rest, as atoi does.
    """
    for section in sections_of(files.cfg):
        for key, (line, value) in section.entries.items():
            if key in _INTEGER_KEYS and value and not value.lstrip("+-").isdecimal():
                raise InputError(f"line {line}: {key} is not an integer")
    return None


@misreading
def cfg_comment_marker(files: Files, network: Network) -> Files | None:
    """Knows only `#` as a comment marker, and stops at a line that starts with `;`.

    Skip lines that start with either.
    """
    for number, line in enumerate(lines_of(files), start=1):
        if line.lstrip().startswith(";") and "=" not in line:
            raise InputError(f"line {number}: neither a section nor a key")
    return None


@misreading
def cfg_inline_comments(files: Files, network: Network) -> Files | None:
    """Strips a comment after an activation's name, where darknet finds the name unknown and uses relu.

    Move the comment to a line of its own, or use relu as the trained model did.
    """

    def strip(_: Layer, keys: Keys) -> Changes | None:
        name, marker, _comment = keys.get("activation", "").partition("#")
        return {"activation": name} if marker and name != "relu" else None

    return with_keys(files, network, strip)


@misreading
def cfg_octal(files: Files, network: Network) -> Files | None:
    """Reads an integer with a leading zero as octal, as strtol with base 0 and scanf's %i do.

    Read integers in base 10.
    """

    def as_octal(_: Layer, keys: Keys) -> Changes:
        texts = {key: keys[key] for key in _INTEGER_KEYS if key in keys}
        return {key: int(text, 8) for key, text in texts.items() if re.fullmatch("0+[1-7][0-7]{1,9}", text)}

    return with_keys(files, network, as_octal)
