"""Reading the TOML files that users write: suites and baselines."""

import tomllib
from pathlib import Path
from typing import TypeVar

import msgspec

from conformance.errors import InputError
from conformance.files import read_limited

Document = TypeVar("Document")


def read_toml(path: Path, schema: type[Document]) -> Document:
    try:
        return msgspec.convert(tomllib.loads(read_limited(path).decode("utf-8-sig")), schema)
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        cause = f"not UTF-8 text ({error})" if isinstance(error, UnicodeDecodeError) else error
        raise InputError(f"{path}: {cause}") from error
    except RecursionError as error:
        raise InputError(f"{path}: nested too deeply") from error
