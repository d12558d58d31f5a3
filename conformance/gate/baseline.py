"""Known discrepancies: failures that have a reason, for the versions that they were seen in."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from conformance.compare.results import REFERENCE, Row
from conformance.documents import read_toml
from conformance.errors import InputError
from conformance.generate.selection import matching, words_of

MAX_PATTERN_WORDS = 2_000  # in one file; each is tried on every case
_WHOLE_ID = re.compile(r"[^\s()/]+/[^\s()/]+/[^\s()/]+")

_Text = Annotated[str, msgspec.Meta(pattern=r"\S")]
_Texts = Annotated[list[_Text], msgspec.Meta(min_length=1)]


class Entry(msgspec.Struct, forbid_unknown_fields=True):
    backends: _Texts  # `golden:SOURCE` for a defect of upstream
    versions: _Texts  # shell patterns
    cases: _Texts  # whole ids or `-k` expressions
    reason: _Text
    outputs: list[str] = []  # all, when empty


class _File(msgspec.Struct, forbid_unknown_fields=True):
    known: list[Entry] = []
    format: Literal[1] = 1


@dataclass(frozen=True)
class Known:
    place: str
    entry: Entry
    case_ids: frozenset[str]
    unmatched: tuple[str, ...]  # items of `cases` that select nothing
    built_in: bool

    def holds_for(self, version: str) -> bool:
        return any(fnmatchcase(version, pattern) for pattern in self.entry.versions)

    def covers(self, row: Row, version: str) -> bool:
        is_named = row.case in self.case_ids and row.output in (self.entry.outputs or [row.output])
        return is_named and subject_of(row) in self.entry.backends and self.holds_for(version)


def load_baselines(paths: Sequence[Path], case_ids: Collection[str]) -> list[Known]:
    """The built-in entries, then the user's, each with the cases that it names."""
    built_in = sorted(Path(str(files("conformance.baselines"))).glob("*.toml"))
    known = []
    all_ids = " ".join(case_ids).lower()
    for path in (*built_in, *paths):
        for number, entry in enumerate(_read_entries(path), start=1):
            place = f"{path.name}, entry {number}"
            try:
                chosen = {item: _chosen(item, case_ids, all_ids) for item in entry.cases}
            except InputError as error:
                raise InputError(f"{place}: {error}") from error
            unmatched = tuple(item for item, ids in chosen.items() if not ids)
            known.append(
                Known(place, entry, frozenset().union(*chosen.values()), unmatched, path in built_in)
            )
    return known


def _read_entries(path: Path) -> list[Entry]:
    entries = read_toml(path, _File).known
    patterns = (item for entry in entries for item in entry.cases if not _WHOLE_ID.fullmatch(item))
    if sum(len(words_of(pattern)) for pattern in patterns) > MAX_PATTERN_WORDS:
        raise InputError(f"{path}: past the limit of {MAX_PATTERN_WORDS:,} words in `-k` expressions")
    return entries


def _chosen(item: str, case_ids: Collection[str], all_ids: str) -> frozenset[str]:
    if item in case_ids:
        return frozenset([item])
    # A written baseline may list thousands of cases that this run lacks; one search rules each out.
    if _WHOLE_ID.fullmatch(item) and item.lower() not in all_ids:
        return frozenset()
    return frozenset(matching(item, case_ids))


def subject_of(row: Row) -> str:
    """Whose fault a failure is: between the reference and a golden, a known one is the golden's."""
    return row.against if row.backend == REFERENCE else row.backend


def apply_baselines(
    rows: Sequence[Row], baselines: Sequence[Known], versions: Mapping[tuple[str, str], str]
) -> tuple[list[Row], list[str]]:
    """Mark known failures, and say which entries are out of date.

    `versions` is by subject and case. A golden that is missing or corrupt has none, so nothing excuses it.
    """
    marked = list(rows)
    places: dict[tuple[str, str], list[int]] = defaultdict(list)
    for place, row in enumerate(rows):
        if row.status != "skip":
            places[subject_of(row), row.case].append(place)
    subjects = {subject for subject, _ in versions}
    warnings = []
    for known in baselines:
        warnings += [f"{known.place}: {item!r} matches no case" for item in known.unmatched]
        if not known.built_in and not subjects.intersection(known.entry.backends):
            warnings.append(f"{known.place} matches nothing: {', '.join(known.entry.backends)} did not run")
        for subject in known.entry.backends:
            ran = {
                case: places[subject, case] for case in sorted(known.case_ids) if places.get((subject, case))
            }
            seen = {case: versions[subject, case] for case in ran if (subject, case) in versions}
            warnings += _apply(known, subject, ran, seen, rows, marked)
    return marked, warnings


def _apply(
    known: Known,
    subject: str,
    places: Mapping[str, list[int]],
    versions: Mapping[str, str],
    rows: Sequence[Row],
    marked: list[Row],
) -> Iterator[str]:
    outputs = known.entry.outputs
    passing, other_versions = [], set()
    for case, version in versions.items():
        named = [place for place in places[case] if not outputs or rows[place].output in outputs]
        failing = [place for place in named if rows[place].is_failure]
        if not known.holds_for(version):
            other_versions |= {version} if failing else set()
        elif not failing:
            passing.append(case)
        else:
            for place in failing:
                marked[place] = replace(rows[place], status="known", diagnosis=known.entry.reason)
    if passing:
        more = f" and {len(passing) - 1} more" if len(passing) > 1 else ""
        yield f"{known.place}: {subject} now passes {passing[0]}{more}"
    for version in sorted(other_versions):
        yield f"{known.place} holds for {subject} {', '.join(known.entry.versions)}, not for {version!r}"
