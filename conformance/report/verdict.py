"""The verdict of a run, worded once for every report."""

from dataclasses import dataclass

from conformance.judge.results import STATUSES, Results, Status
from conformance.wording import counted

_HEADLINES = {"conforms": "Conforms", "inconclusive": "Inconclusive", "fails": "Does not conform"}


@dataclass(frozen=True)
class Verdict:
    name: str
    headline: str
    cases: int
    comparisons: int
    counts: dict[Status, int]
    unspecified_elements: int
    vacuous_elements: int

    @property
    def tally(self) -> str:
        counts = self.counts
        elements = (
            f"{self.unspecified_elements:,} unspecified, {self.vacuous_elements:,} with a vacuous bound"
        )
        return (
            f"{counted(self.cases, 'case')}, {counted(self.comparisons, 'comparison')}: "
            f"{counts['pass']:,} passed, {counts['fail']:,} failed, {counted(counts['error'], 'error')}, "
            f"{counts['skip']:,} skipped, {counts['known']:,} known, {counts['unspecified']:,} unspecified."
        ) + (f" Elements: {elements}." if self.unspecified_elements or self.vacuous_elements else "")


def verdict_of(results: Results) -> Verdict:
    counts = results.counts
    headline = _HEADLINES[results.verdict]
    if results.verdict == "fails" and not (counts["fail"] or counts["error"]):
        headline += " under --no-skips"
    return Verdict(
        name=results.verdict,
        headline=headline,
        cases=len({row.case for row in results.rows}),
        comparisons=len(results.rows),
        counts={status: counts[status] for status in STATUSES},
        unspecified_elements=int(sum(row.unspecified for row in results.rows)),
        vacuous_elements=int(sum(row.vacuous for row in results.rows)),
    )


def notes_of(results: Results) -> list[str]:
    lacking = results.without_golden.items()
    return [*results.notes, *(f"no golden for {counted(count, 'case')}: {why}" for why, count in lacking)]
