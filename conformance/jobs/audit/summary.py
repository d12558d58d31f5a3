"""An audit of weights in words."""

from collections.abc import Sequence

from conformance.jobs.audit.measure import OVERFLOWS_FROM
from conformance.jobs.audit.weights import Audit, Row
from conformance.report.text import printable
from conformance.wording import counted

MAX_ROWS_SHOWN = 40
MAX_FAILURES_SHOWN = 20
COUNTS = {
    "count": "values",
    "overflow": "overflow",
    "nan": "NaN",
    "flushed": "flushed",
    "subnormal": "subnormal",
    "rules_differ": "rules differ",
}


def audit_text(audit: Audit) -> str:
    shown, omitted = _worst_rows(audit)
    table = [["layer", "tensor", *COUNTS.values(), "largest", "worst error"], *map(_cells, shown)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    aligners = [str.ljust] * 2 + [str.rjust] * (len(widths) - 2)
    lines = [
        "  ".join(align(cell, width) for align, cell, width in zip(aligners, cells, widths, strict=True))
        for cells in table
    ]
    lines += [f"and {omitted:,} that lose less; --json and --out have all"] if omitted else []
    return "\n".join([*lines, "", *map(printable, [*notes(audit), *failure_lines(audit), headline(audit)])])


def _worst_rows(audit: Audit) -> tuple[list[Row], int]:
    """In the file's order, and how many are left out."""
    losses = [(row.fails, row.vanishes, row.measures.max_relative_error) for row in audit.rows]
    worst = sorted(range(len(losses)), key=losses.__getitem__, reverse=True)[:MAX_ROWS_SHOWN]
    return [audit.rows[index] for index in sorted(worst)], len(losses) - len(worst)


def magnitude(size: float, least_digits: int = 4) -> str:
    """With digits enough to show on which side of float16's limit it lies."""
    texts = (f"{size:.{digits}g}" for digits in range(max(least_digits, 5 * (1e4 <= size < 1e5)), 18))
    return next(text for text in texts if (float(text) < OVERFLOWS_FROM) == (size < OVERFLOWS_FROM))


def headline(audit: Audit) -> str:
    if audit.failures:
        tensors = counted(len(audit.failures), "tensor")
        return f"{audit.path.name} does not fit float16: overflow or NaN in {tensors}"
    if audit.unread:
        names = _named([f"{name} ({kind})" for name, kind in audit.unread])
        return (
            f"{audit.path.name} is inconclusive: {counted(len(audit.unread), 'tensor')} cannot be read: "
            f"{names}. Save the weights as float32, or in a .safetensors file"
        )
    held, layers = audit.layers or (0, 0)
    part = f" as far as it goes, to layer {held - 1}" * (held < layers)
    vanishing = len([row for row in audit.rows if row.vanishes])
    loss = f", but {counted(vanishing, 'tensor')} would be all zeros" * bool(vanishing)
    scope = "`conformance half` checks what the model computes"
    return f"{audit.path.name} fits float16{part}{loss} (the weights alone; {scope})"


def _named(names: Sequence[str]) -> str:
    rest = f"; and {len(names) - MAX_FAILURES_SHOWN:,} more" * (len(names) > MAX_FAILURES_SHOWN)
    return "; ".join(names[:MAX_FAILURES_SHOWN]) + rest


def notes(audit: Audit) -> list[str]:
    stored, folded = ([row for row in audit.rows if row.place.folded == wanted] for wanted in (False, True))
    lines = [f"As stored: {_tally(stored)}."]
    if folded:
        lines.append(f"With batch norm folded as {audit.dialect} computes it: {_tally(folded)}.")
    if audit.skipped:
        unread = f"; {len(audit.unread):,} of them cannot be read" * bool(audit.unread)
        lines.append(f"Skipped {counted(len(audit.skipped), 'tensor')}, such as integers{unread}.")
    if audit.layers and audit.layers[0] < audit.layers[1]:
        held, layers = audit.layers
        lines.append(
            f"The file ends before layer {held} of {layers}, as a backbone does; the rest is not audited."
        )
    if vanishing := [str(row.place) for row in audit.rows if row.vanishes]:
        lines.append(f"Flushed entirely to zero: {_named(vanishing)}.")
    return lines


def failure_lines(audit: Audit) -> list[str]:
    failures = audit.failures
    lines = [f"FAIL {row.place}: {cause_of(audit, row)}" for row in failures[:MAX_FAILURES_SHOWN]]
    if len(failures) > MAX_FAILURES_SHOWN:
        lines.append(f"and {len(failures) - MAX_FAILURES_SHOWN:,} more")
    return lines


def cause_of(audit: Audit, row: Row) -> str:
    found, causes = row.measures, []
    if found.overflow:
        largest = f"largest finite magnitude {magnitude(found.max_abs, 6)}"
        causes.append(
            f"{counted(found.overflow, 'overflow')}, first at index {found.first_overflow} ({largest})"
        )
    if found.nan:
        causes.append(f"{counted(found.nan, 'NaN')}, first at index {found.first_nan}")
    folded = [other for other in audit.rows if other.place.folded and other.place.layer == row.place.layer]
    if folded and not any(other.fails for other in folded):
        causes.append("the layer fits once batch norm is folded")
    return "; ".join(causes)


def _tally(rows: Sequence[Row]) -> str:
    total = {name: sum(getattr(row.measures, name) for row in rows) for name in COUNTS}
    return (
        f"{counted(total['count'], 'value')} in {counted(len(rows), 'tensor')}; "
        f"{total['overflow']:,} overflow, {total['nan']:,} NaN, {total['flushed']:,} flushed to zero, "
        f"{total['subnormal']:,} subnormal, {total['rules_differ']:,} rounded otherwise by TensorRT"
    )


def _cells(row: Row) -> list[str]:
    found = row.measures
    counts = (f"{getattr(found, name):,}" for name in COUNTS)
    names = printable(str(row.place.layer)), printable(row.place.name)
    return [*names, *counts, magnitude(found.max_abs), f"{found.max_relative_error:.2g}"]
