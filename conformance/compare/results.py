"""The results of a run: the one thing that every report and the exit code read."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import pandas as pd

Status = Literal["pass", "fail", "known", "unspecified", "skip", "error"]
STATUSES: tuple[Status, ...] = ("fail", "error", "known", "unspecified", "skip", "pass")
REFERENCE = "reference"


@dataclass(frozen=True)
class Element:
    index: tuple[int, ...]
    got: float
    expected: float
    bound: float
    location: tuple[float, float] | None = None  # for `grid_sample`, the grid's (x, y)


@dataclass(frozen=True)
class Evidence:
    """Where an output is wrong, small enough to keep for every failure."""

    shape: tuple[int, ...]
    worst: tuple[Element, ...]  # worst first
    # Error over bound on the last two axes: the worst over the others, pooled to at most 32 by 32.
    # Above 1 is wrong, and infinite where the bound is 0; NaN is unspecified.
    heat: tuple[tuple[float, ...], ...]
    wrong_locations: tuple[tuple[float, float], ...] = ()  # in a frame from −1 to 1; may be NaN or infinite
    right_locations: tuple[tuple[float, float], ...] = ()


@dataclass(frozen=True)
class Row:
    """One output of one case, from one backend, against one thing."""

    case: str
    op: str
    backend: str
    against: str
    output: str
    status: Status
    max_abs_error: float = math.nan
    max_ulp: float = math.nan
    max_error_over_bound: float = math.nan
    diagnosis: str = ""  # the cause of a failure, or the reason for an error, a skip or a known discrepancy
    elements: int = 0
    wrong: int = 0
    unspecified: int = 0
    vacuous: int = 0  # elements that passed a bound too wide to tell their value from zero
    disputed: int = 0  # wrong elements at points that upstream defines but other runtimes treat otherwise
    max_bound: float = math.nan
    max_rel_error: float = math.nan  # the rtol that passes with atol 0
    max_mixed_error: float = math.nan  # the t that passes as rtol = atol = t
    effective_bits: float = math.nan
    warning: str = ""
    rerun: str = ""  # a shell command, on rows that fail, err or are known
    cause: str = ""  # the name of the catalogued mistake or the dialect that reproduces the output
    evidence: Evidence | None = field(default=None, repr=False)

    @property
    def is_failure(self) -> bool:
        return self.status in ("fail", "error")


COLUMNS = tuple(column.name for column in fields(Row) if column.name != "evidence")


@dataclass(frozen=True)
class Participant:
    """A backend that ran, or a source of goldens."""

    name: str
    version: str
    device: str
    profile: str


@dataclass(frozen=True, eq=False)
class Results:
    rows: Sequence[Row]
    command: str = ""
    participants: Sequence[Participant] = ()
    notes: Sequence[str] = ()  # such as backends that were not run
    warnings: Sequence[str] = ()  # baseline entries that are out of date
    no_skips: bool = False
    opening: Sequence[str] = ()  # what is said before all else, such as a model's first wrong layer
    without_golden: Mapping[str, int] = field(default_factory=dict)  # counts of cases, by reason

    @cached_property
    def table(self) -> "pd.DataFrame":
        import pandas as pd  # workers make rows, and start faster without it

        columns = {name: [getattr(row, name) for row in self.rows] for name in COLUMNS}
        # Where pandas keeps text in Arrow it refuses lone surrogates, which paths and messages can hold.
        for name in (column.name for column in fields(Row) if column.type is str):
            columns[name] = [text.encode(errors="backslashreplace").decode() for text in columns[name]]
        return pd.DataFrame(columns)

    @cached_property
    def counts(self) -> Counter[Status]:
        return Counter(row.status for row in self.rows)

    @property
    def conforms(self) -> bool:
        return not (self.counts["fail"] or self.counts["error"] or (self.no_skips and self.counts["skip"]))
