"""From rows to what a reader wants: repeats folded, and one finding for each cause."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from conformance.judge.results import REFERENCE, Results, Row

GOLDEN_PREFIX = "golden:"
_SMALL_OUTPUT = 1024
_NOT_COMPARABLE = "The two cannot be compared where either is unspecified, random or known to be wrong."

Kind = Literal["fail", "error", "disputed", "known", "precision", "vacuous", "unspecified", "skip"]


def _is_disputed(row: Row) -> bool:
    return 0 < row.wrong <= row.disputed


# In the order of the reports. A row can be of several kinds: a pass with unspecified elements and a warning.
_BELONGS: Mapping[Kind, Callable[[Row], bool]] = {
    "fail": lambda row: row.status == "fail",
    "error": lambda row: row.status == "error",
    "known": lambda row: row.status == "known",
    # A named cause explains the lost bits too, and the grade's advice would then mislead.
    "precision": lambda row: bool(row.warning) and row.status != "known" and not row.cause,
    "vacuous": lambda row: row.is_mostly_vacuous,
    "unspecified": lambda row: (row.status == "unspecified" and not row.vacuous) or row.unspecified > 0,
    "skip": lambda row: row.status == "skip",
}
FAILING: tuple[Kind, ...] = ("fail", "error", "disputed")
KINDS: tuple[Kind, ...] = (*FAILING, "known", "precision", "vacuous", "unspecified", "skip")


@dataclass(frozen=True)
class Occurrence:
    """One output of one case from one backend."""

    row: Row
    repeats: list[str] = field(default_factory=list)  # whatever else it shows against


@dataclass(frozen=True)
class Finding:
    kind: Kind
    backend: str
    reason: str
    occurrences: list[Occurrence]  # the most telling first

    @property
    def example(self) -> Row:
        return self.occurrences[0].row

    @property
    def ops(self) -> list[str]:
        """Several only where one named cause shows in each."""
        return list(dict.fromkeys(occurrence.row.op for occurrence in self.occurrences))


def find(results: Results) -> list[Finding]:
    """By kind, then the commonest first; in a network, the earliest layer first."""
    groups: defaultdict[tuple[Kind, str, str, str], list[Occurrence]] = defaultdict(list)
    for kind, belongs in _BELONGS.items():
        for occurrence in _folded(filter(belongs, results.rows)):
            row = occurrence.row
            shown_as = "disputed" if kind == "fail" and _is_disputed(row) else kind
            if row.cause and kind in FAILING:
                groups["fail", row.backend, "", row.cause].append(occurrence)
            else:
                groups[shown_as, row.backend, row.op, _reason(kind, row)].append(occurrence)

    by_layer = results.is_model
    order = _layer_order if by_layer else _worst_first
    findings = []
    for (kind, backend, op, reason), group in groups.items():
        group.sort(key=order)
        if not op and all(_is_disputed(occurrence.row) for occurrence in group):
            kind = "disputed"
        findings.append(Finding(kind, backend, reason if op else group[0].row.diagnosis, group))
    findings.sort(key=lambda found: order(found.occurrences[0]) if by_layer else (-len(found.occurrences),))
    return sorted(findings, key=lambda found: KINDS.index(found.kind))


def _folded(rows: Iterable[Row]) -> list[Occurrence]:
    """A wrong output also differs from the goldens and from every right backend: keep it once."""
    kept: dict[tuple[str, str, str], Occurrence] = {}
    for row in sorted(rows, key=_authority):
        if own := kept.get((row.case, row.output, row.backend)):
            own.repeats.append(row.against)
        elif other := kept.get((row.case, row.output, row.against)):
            other.repeats.append(row.backend)
        else:
            kept[row.case, row.output, row.backend] = Occurrence(row)
    return list(kept.values())


def _authority(row: Row) -> tuple[bool, bool]:
    return row.against != REFERENCE, not row.against.startswith(GOLDEN_PREFIX)


def _reason(kind: Kind, row: Row) -> str:
    if kind == "precision":
        return row.warning
    if kind == "vacuous":
        return "The bound is too wide to tell most values from zero."
    if kind == "unspecified" and (row.status != "unspecified" or not row.diagnosis):
        # Under another status, the diagnosis is about the row's other elements.
        return row.why_unspecified or _NOT_COMPARABLE
    return row.diagnosis


def _worst_first(occurrence: Occurrence) -> tuple[float, ...]:
    row = occurrence.row
    excess = 0 if math.isnan(row.max_error_over_bound) else row.max_error_over_bound
    # An example with NaN or an infinity would suggest that they are the cause, so it comes last.
    is_nonfinite = not math.isfinite(row.max_abs_error)
    size_class = (row.elements // _SMALL_OUTPUT).bit_length()  # a small example is easier to debug
    return is_nonfinite, size_class, -excess, -row.wrong / max(row.elements, 1), row.elements


def _layer_order(occurrence: Occurrence) -> tuple[float, ...]:
    place = occurrence.row.place
    return (place.position if place else math.inf,)
