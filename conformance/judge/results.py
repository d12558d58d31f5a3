"""The results of a run: the one thing that every report and the exit code read."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from conformance.judge.detections import Agreement
from conformance.judge.symptoms import Symptom
from conformance.spec import Port
from conformance.wording import counted

if TYPE_CHECKING:
    import pandas as pd

Status = Literal["pass", "fail", "known", "unspecified", "skip", "error"]
STATUSES: tuple[Status, ...] = ("fail", "error", "known", "unspecified", "skip", "pass")
REFERENCE = "reference"
RERUN_OUT = "reports/rerun"  # so that a rerun leaves the report that it was copied from
Verdict = Literal["conforms", "inconclusive", "fails"]
EXIT_CODES: dict[Verdict, int] = {"conforms": 0, "inconclusive": 3, "fails": 1}  # the worst last
_HEADLINES = {"conforms": "Conforms", "inconclusive": "Inconclusive", "fails": "Does not conform"}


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
class Place:
    """The node of a model that a row is about."""

    unit: str  # what its users call a node
    nodes: int  # how many the model has
    name: str = ""  # none for a row about the whole model
    position: int = -1  # in the order of the nodes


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
    decisive: bool = False  # it passed, and a plainly wrong answer would not have
    # How tight the check was, whatever the scale: the median element's bound, as a share of its value.
    bound_ulps: float = math.nan
    bound_bits: float = math.nan
    why_unspecified: str = ""
    excused: str = ""  # for a known discrepancy, what the diagnosis would have been
    where: str = ""  # in a model, the node's place in the user's file, such as a line
    tensor: str = ""  # the port's own name for the output, if it was matched by value
    place: Place | None = field(default=None, repr=False)
    evidence: Evidence | None = field(default=None, repr=False)
    symptom: Symptom | None = field(default=None, repr=False)

    @property
    def is_failure(self) -> bool:
        return self.status in ("fail", "error")

    @property
    def is_mostly_vacuous(self) -> bool:
        # Two implementations get the sum of their bounds, so each one's own row already tells.
        is_own = REFERENCE in (self.against, self.backend)
        is_most = self.status == "unspecified" or 2 * self.vacuous > self.elements
        return is_own and self.vacuous > 0 and is_most


COLUMNS = tuple(column.name for column in fields(Row) if column.repr)


@dataclass(frozen=True)
class Claim:
    """What the run says of one port."""

    port: str
    verdict: Verdict
    sentence: str


@dataclass(frozen=True, eq=False)
class Results:
    rows: Sequence[Row]
    command: str = ""
    participants: Sequence[Port] = ()
    notes: Sequence[str] = ()  # such as backends that were not run
    warnings: Sequence[str] = ()  # baseline entries that are out of date
    no_skips: bool = False
    opening: Sequence[str] = ()  # what is said before all else, such as a model's first wrong layer
    without_golden: Mapping[str, int] = field(default_factory=dict)  # counts of cases, by reason
    claims: Sequence[Claim] = ()
    detections: Sequence[Agreement] = ()  # of each port of a detector

    @cached_property
    def table(self) -> "pd.DataFrame":
        import pandas as pd  # workers make rows, and start faster without it

        columns = {name: [getattr(row, name) for row in self.rows] for name in COLUMNS}
        # Where pandas keeps text in Arrow it refuses lone surrogates, which paths and messages can hold.
        for name in (column.name for column in fields(Row) if column.type is str):
            columns[name] = [text.encode(errors="backslashreplace").decode() for text in columns[name]]
        return pd.DataFrame(columns)

    @cached_property
    def unit(self) -> str:
        """What the reports count: cases, or a model's layers or nodes."""
        return next((row.place.unit for row in self.rows if row.place), "case")

    @property
    def is_model(self) -> bool:
        return self.unit != "case"

    def member(self, row: Row) -> str:
        """The case, layer or node that the row counts toward."""
        return row.case if not self.is_model else row.place.name if row.place else row.output

    @cached_property
    def counts(self) -> Counter[Status]:
        return Counter(row.status for row in self.rows)

    @property
    def verdict(self) -> Verdict:
        if self.counts["fail"] or self.counts["error"] or (self.no_skips and self.counts["skip"]):
            return "fails"
        verdicts = (claim.verdict for claim in self.claims)
        return max(verdicts, key=list(EXIT_CODES).index, default="inconclusive")

    @property
    def headline(self) -> str:
        only_skips = self.verdict == "fails" and not (self.counts["fail"] or self.counts["error"])
        return _HEADLINES[self.verdict] + " under --no-skips" * only_skips

    @cached_property
    def totals(self) -> dict[str, int]:
        return {
            "cases": len({row.case for row in self.rows}),
            "unspecified_elements": int(sum(row.unspecified for row in self.rows)),
            "vacuous_elements": int(sum(row.vacuous for row in self.rows)),
        }

    @property
    def all_notes(self) -> list[str]:
        lacking = self.without_golden.items()
        return [*self.notes, *(f"no golden for {counted(count, 'case')}: {why}" for why, count in lacking)]

    @property
    def conforms(self) -> bool:
        return self.verdict == "conforms"
