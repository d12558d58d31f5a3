"""The short summary of a run, for the terminal and for the job's page in GitHub Actions."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from conformance.judge.results import EXIT_CODES, REFERENCE, Element, Results, Row
from conformance.report.findings import FAILING, Finding, find
from conformance.report.text import (
    got_and_expected,
    index_text,
    location_text,
    output_text,
    printable,
    shortened,
)
from conformance.wording import counted

MAX_FAILURES = 8
MAX_REASONS = 5
_STYLES = {"conforms": "bold green", "inconclusive": "bold yellow", "fails": "bold red"}


class Line(NamedTuple):
    """Users' text never starts a line, where Markdown or a CI runner could take it for a command."""

    label: str
    text: str = ""
    style: str = ""


def print_summary(results: Results, folder: Path | None = None) -> None:
    lines = list(_body(results))
    console = Console(soft_wrap=True)  # a command broken over two lines could not be copied
    ending = [Line("report:", str(folder / "report.html"), "dim")] if folder else []
    claims = sorted(results.claims, key=lambda claim: list(EXIT_CODES).index(claim.verdict))
    ending.append(Line(f"{results.headline}.", _tally(results), _STYLES[results.verdict]))
    for line in [*lines, *ending, *(Line("", claim.sentence) for claim in claims)]:
        text = printable(line.text).encode(console.encoding, "backslashreplace").decode(console.encoding)
        starts_with_word = not line.label and text[:1].isalnum()
        gap = "" if starts_with_word or not text else " " if line.label else "./"
        console.print(Text.assemble((line.label, line.style), gap + text))

    if job_page := os.environ.get("GITHUB_STEP_SUMMARY"):
        body = "\n".join(f"{line.label} {printable(line.text)}".rstrip() for line in lines).strip()
        body = "\n".join([body, *(f"verdict: {printable(claim.sentence)}" for claim in claims)]).strip()
        with Path(job_page).open("a", encoding="utf-8") as file:
            file.write(f"### conformance: {results.headline}\n\n{_tally(results)}\n\n")
            file.write(f"```text\n{body}\n```\n\n" if body else "")


def _tally(results: Results) -> str:
    counts, (cases, unspecified, vacuous) = results.counts, results.totals.values()
    return (
        f"{counted(cases, 'case')}, {counted(len(results.rows), 'comparison')}: "
        f"{counts['pass']:,} passed, {counts['fail']:,} failed, {counted(counts['error'], 'error')}, "
        f"{counts['skip']:,} skipped, {counts['known']:,} known, {counts['unspecified']:,} unspecified."
    ) + f" Elements: {unspecified:,} unspecified, {vacuous:,} with a vacuous bound." * bool(
        unspecified or vacuous
    )


def detail_lines(row: Row) -> Iterator[str]:
    """Where a row is wrong, why, and how to see it again."""
    if row.wrong:
        extent = f"{row.wrong:,} of {counted(row.elements, 'element')}"
        worst = row.evidence.worst if row.evidence else ()
        yield f"{extent}; {_describe(worst[0])}" if worst else extent
    if reason := shortened(row.diagnosis):
        yield reason if row.cause else f"cause: {reason}"
    if row.rerun:
        yield f"rerun: {row.rerun}"


def _describe(element: Element) -> str:
    got, expected = got_and_expected(element)
    place = index_text(element) + (f", grid {location_text(element)}" if element.location else "")
    bound = f"within {element.bound:.3g}" if element.bound else "exactly"
    return f"worst at {place}: got {got}, expected {expected} ({bound})"


def _body(results: Results) -> Iterator[Line]:
    findings = find(results)
    failures = [found for found in findings if found.kind in FAILING]
    yield from (Line("result:", line, "bold") for line in results.opening)
    if results.opening and failures:
        yield Line("")
    for failure in failures[:MAX_FAILURES]:
        yield from _failure(failure, results)
    if rest := failures[MAX_FAILURES:]:
        outputs = sum(len(found.occurrences) for found in rest)
        yield Line("...", f"and {counted(len(rest), 'more cause')}, in {counted(outputs, _unit(results))}")
        yield Line("")
    yield from _reasons("skipped:", [found for found in findings if found.kind == "skip"], results)
    yield from _reasons("precision:", [found for found in findings if found.kind == "precision"], results)
    yield from (Line("warning:", warning, "yellow") for warning in results.warnings)
    yield from (Line("note:", note, "dim") for note in results.notes)
    if weaker := _weaker_checks(results, findings):
        yield Line("note:", f"{' and '.join(weaker)}; see the report", "dim")


def _weaker_checks(results: Results, findings: Sequence[Finding]) -> list[str]:
    vacuous = [found for found in findings if found.kind == "vacuous"]
    lacking = sum(results.without_golden.values())
    parts = [f"{counted(lacking, 'case')} without a golden"] if lacking else []
    if vacuous:
        parts.append(f"{_extent(vacuous, results)} with bounds too wide to tell most values from zero")
    return parts


def _extent(findings: Sequence[Finding], results: Results) -> str:
    rows = (occurrence.row for found in findings for occurrence in found.occurrences)
    return counted(len(set(map(results.member, rows))), results.unit)


def _unit(results: Results) -> str:
    return results.unit if results.is_model else "output"


def _failure(finding: Finding, results: Results) -> Iterator[Line]:
    row = finding.example
    subject = f"{row.case}  {row.backend}"
    if row.against != REFERENCE:
        subject += f" against {row.against}"
    if output := output_text(row):
        subject += f"  ({output})"
    yield Line(row.status.upper(), subject, "bold red")
    if finding.kind == "disputed":
        yield Line(" ", "only at disputed points: upstream defines them, but other runtimes differ there")
    yield from (Line(" ", text) for text in detail_lines(row))
    if others := len(finding.occurrences) - 1:
        likeness = "like it" if finding.reason else "with no cause named"
        yield Line(
            " ", f"and {counted(others, f'more {_unit(results)}')} of {', '.join(finding.ops)} {likeness}"
        )
    yield Line("")


def _reasons(label: str, findings: Sequence[Finding], results: Results) -> Iterator[Line]:
    groups: defaultdict[tuple[str, str], list[Finding]] = defaultdict(list)
    for finding in findings:
        groups[finding.backend, finding.reason].append(finding)
    for (backend, reason), group in list(groups.items())[:MAX_REASONS]:
        cases = _extent(group, results)
        ops = group[0].ops[0] if len(group) == 1 else counted(len(group), "op")
        yield Line(label, f"{backend}, {cases} of {ops}: {shortened(reason) or 'no reason given'}", "yellow")
    if len(groups) > MAX_REASONS:
        yield Line(label, f"and {counted(len(groups) - MAX_REASONS, 'more reason')}", "yellow")
