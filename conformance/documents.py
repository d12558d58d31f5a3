"""Reading what users write: suites, baselines and the values of options."""

import re
import tomllib
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

from conformance.errors import InputError
from conformance.files import read_limited

Document = TypeVar("Document")
_LONGEST_QUOTE = 80
# tomllib's memory grows with the square of a dotted key's length, and no key of ours has a dot.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){50}""")


def read_toml(path: Path, schema: type[Document]) -> Document:
    content = read_limited(path)
    try:
        text = content.decode("utf-8-sig")
        if _DEEP_KEY.search(text):
            raise RecursionError
        return msgspec.convert(tomllib.loads(text), schema)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8 text; save the file as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}{_quoted_line(text, error)}") from error
    except (ValueError, msgspec.ValidationError) as error:  # Python refuses a number of 4,300 digits
        raise InputError(f"{path}: {later_format(error) or error}") from error
    except RecursionError as error:
        raise InputError(f"{path}: nested too deeply") from error


def later_format(error: Exception) -> str | None:
    """Every stored format is numbered in its key `format`. A number that is not known is no damage."""
    found = re.fullmatch(r"Invalid enum value ([1-9]\d*) - at `\$\.format`", str(error))
    return found and f"its format is {found[1]}, which needs a later release of conformance"


def converted(name: str, value: Any, kind: Any) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        words = choices(kind)
        cause = f"give one of {', '.join(words)}" if words else error
        raise InputError(f"`{name}` = {value!r}: {cause}") from error


def choices(kind: Any) -> list[str]:
    return [str(value) for value in get_args(kind)] if get_origin(kind) is Literal else []


def _quoted_line(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Spelt out, because a no-break space or a curly quote looks right in an editor."""
    place = re.search(r"at line (\d+), column \d+\)$", str(error))
    return ": " + ascii(text.split("\n")[int(place[1]) - 1][:_LONGEST_QUOTE].rstrip("\r")) if place else ""
