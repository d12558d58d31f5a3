"""CSV files in which text stays text when a spreadsheet opens them."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from conformance.files import write_atomically
from conformance.report.text import printable

_FORMULA_START = re.compile(r" *[=+\-@]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_atomically(path, map_text(table, _inert).to_csv(index=False, lineterminator="\n"))


def map_text(table: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    """A copy with `change` applied to each text cell."""
    changed = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        cells = table[name].tolist()
        texts = {cell: change(cell) for cell in set(cells) if isinstance(cell, str)}
        changed[name] = pd.Series([texts.get(cell, cell) for cell in cells], table.index, dtype=object)
    return changed


def _inert(text: str) -> str:
    text = printable(text)
    return f"'{text}" if _FORMULA_START.match(text) and not _NUMBER.fullmatch(text) else text
