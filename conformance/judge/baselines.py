"""Known discrepancies: failures that have a reason, and are no worse than when they were recorded."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from conformance.documents import read_toml
from conformance.errors import InputError
from conformance.judge.results import REFERENCE, Row
from conformance.judge.symptoms import WRONG_VALUES, Symptom
from conformance.spec.case import case_named
from conformance.spec.selection import Names, words_of
from conformance.wording import counted, listed

_CASES_NAMED = 5
_OTHER_VERSION = "its baseline holds for"
_UNRECORDED = "its baseline has no such failure on these data"
_CHANGES = {"new": "new, fails", "worse": "worse in", "fixed": "fixed, now passes"}
MAX_PATTERN_WORDS = 2_000  # in one file; each is tried on every case
_WHOLE_ID = re.compile(r"[^\s()/]+/[^\s()/]+/[^\s()/]+")

_Text = Annotated[str, msgspec.Meta(pattern=r"\S")]
_Texts = Annotated[list[_Text], msgspec.Meta(min_length=1)]


class Entry(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    backends: _Texts  # `golden:SOURCE` for a defect of upstream
    versions: _Texts = msgspec.field(default_factory=lambda: ["*"])  # shell patterns
    cases: _Texts  # whole ids or `-k` expressions
    outputs: list[str] = []  # all, when empty
    accepted_error: Annotated[float, msgspec.Meta(gt=0, lt=1)] | None = None
    varies: bool = False  # from run to run, as a read of unset memory does, so nothing is recorded
    reason: _Text


@dataclass(frozen=True, kw_only=True)
class Failure(Symptom):
    case: str
    output: str


class Seen(msgspec.Struct, forbid_unknown_fields=True):
    backend: str
    version: str
    failures: list[Failure]
    seed: int | None = None


class _File(msgspec.Struct, forbid_unknown_fields=True):
    known: list[Entry] = []
    seen: list[Seen] = []
    format: Literal[1, 2] = 1


@dataclass(frozen=True)
class Known:
    path: Path
    place: str
    entry: Entry
    case_ids: frozenset[str]
    unmatched: tuple[str, ...]  # items of `cases` that select nothing
    built_in: bool
    records: Mapping[tuple[str, str], list[tuple[Seen, Failure]]]  # by case and output, the latest last

    @property
    def takes_records(self) -> bool:
        return not (self.entry.accepted_error or self.entry.varies)

    def names(self, row: Row) -> bool:
        is_named = row.case in self.case_ids and row.output in (self.entry.outputs or [row.output])
        return is_named and subject_of(row) in self.entry.backends

    def recorded(self, row: Row, seed: int | None) -> Failure | None:
        """The latest on these very data, if possible from this very backend."""
        found = [pair for pair in self.records.get((row.case, row.output), ()) if pair[0].seed == seed]
        found.sort(key=lambda pair: pair[0].backend == subject_of(row))
        return found[-1][1] if found else None

    def objection(self, row: Row, version: str, seed: int | None) -> str:
        """Why this entry does not excuse a failing row that it names, or nothing."""
        symptom, accepted = row.symptom, self.entry.accepted_error
        assert symptom
        if accepted:
            if symptom.kind != WRONG_VALUES:
                return f"fails in another way than accepted: {symptom.kind}"
            is_worse = symptom.error > accepted
            return f"worse than accepted: the error is {symptom.error:.3g}, not {accepted:g}" * is_worse
        if self.entry.varies or not self.records:
            holds = any(fnmatchcase(version, pattern) for pattern in self.entry.versions)
            return "" if holds else f"{_OTHER_VERSION} {', '.join(self.entry.versions)}, not for {version!r}"
        if recorded := self.recorded(row, seed):
            return symptom.change_from(recorded)
        if self.built_in:  # it is about a runtime, which is also run on the user's own suites and seeds
            others = (failure for found in self.records.values() for _, failure in found)
            return "" if any(map(symptom.resembles, others)) else "fails in another way than recorded"
        others = (failure for _, failure in self.records.get((row.case, row.output), ()))
        # On other data, errors that are gross cannot be told from noise.
        is_alike = any(symptom.resembles(one) and not symptom.fingerprint for one in others)
        return "" if is_alike else f"{_UNRECORDED}; --write-baseline records it"


def load_baselines(paths: Sequence[Path], case_ids: Collection[str], *, built_in: bool = True) -> list[Known]:
    """The built-in entries, then the user's, each with the cases that it names."""
    shipped = sorted(Path(str(files("conformance.baselines"))).glob("*.toml")) if built_in else []
    known = []
    names = Names(case_ids)
    for real, path in {path.resolve(): path for path in (*shipped, *paths)}.items():
        file = _read(path)
        by_case = defaultdict(list)
        for seen in file.seen:
            for failure in seen.failures:
                by_case[failure.case].append((seen, failure))
        for number, entry in enumerate(file.known, start=1):
            place = f"{path.name}, entry {number}"
            try:
                chosen = {item: _chosen(item, case_ids, names) for item in entry.cases}
            except InputError as error:
                raise InputError(f"{place}: {error}") from error
            ids = frozenset().union(*chosen.values())
            records = defaultdict(list)
            for seen, failure in (pair for case in sorted(ids) for pair in by_case.get(case, ())):
                if seen.backend in entry.backends and failure.output in (entry.outputs or [failure.output]):
                    records[failure.case, failure.output].append((seen, failure))
            unmatched = tuple(item for item, found in chosen.items() if not found)
            known.append(
                Known(real, place, entry, ids, unmatched, real in map(Path.resolve, shipped), dict(records))
            )
    return known


def _read(path: Path) -> _File:
    file = read_toml(path, _File)
    patterns = (item for entry in file.known for item in entry.cases if not _WHOLE_ID.fullmatch(item))
    if sum(len(words_of(pattern)) for pattern in patterns) > MAX_PATTERN_WORDS:
        raise InputError(f"{path}: past the limit of {MAX_PATTERN_WORDS:,} words in `-k` expressions")
    return file


def _chosen(item: str, case_ids: Collection[str], names: Names) -> frozenset[str]:
    if item in case_ids or case_named(item):
        return frozenset([item])
    return frozenset(names.matching(item))


def subject_of(row: Row) -> str:
    """Whose fault a failure is: between the reference and a golden, a known one is the golden's."""
    return row.against if row.backend == REFERENCE else row.backend


def is_own(row: Row) -> bool:
    """The subject against the reference. Its rows against others only repeat that failure."""
    return REFERENCE in (row.backend, row.against)


def excuse(row: Row, baselines: Sequence[Known], version: str, seed: int | None) -> tuple[Known | None, str]:
    """The entry that excuses a failing row, or else why none does that names its case."""
    named = [(known, known.objection(row, version, seed)) for known in baselines if known.names(row)]
    if excusing := next((known for known, objection in named if not objection), None):
        return excusing, ""
    is_listed = any(row.case in one.case_ids and subject_of(row) in one.entry.backends for one in baselines)
    return None, named[-1][1] if named else "fails in another way than recorded" * is_listed


def apply_baselines(
    rows: Sequence[Row], baselines: Sequence[Known], versions: Mapping[tuple[str, str], str], seed: int | None
) -> tuple[list[Row], list[str]]:
    """Mark known failures, and say what is new, worse and fixed.

    `versions` is by subject and case. A golden that is missing or corrupt has none, so nothing excuses it.
    """
    reasons: dict[tuple[str, str, str], str] = {}
    objections: dict[tuple[str, str, str], str] = {}
    changes: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))  # by subject and kind
    warnings = []
    for row in rows:
        subject = subject_of(row)
        if row.is_failure and is_own(row) and (subject, row.case) in versions:
            known, objection = excuse(row, baselines, versions[subject, row.case], seed)
            if known:
                reasons[subject, row.case, row.output] = known.entry.reason
            else:
                objections[subject, row.case, row.output] = objection
                is_lapsed = objection.startswith(_OTHER_VERSION)
                warnings += [f"{subject}: {objection}; --write-baseline records it for any"] * is_lapsed
                is_new = not objection or is_lapsed or objection.startswith(_UNRECORDED)
                changes[subject]["new" if is_new else "worse"].add(row.case)
    failing = {(subject_of(row), row.case) for row in rows if row.is_failure}
    passing = {(subject_of(row), row.case) for row in rows if row.status == "pass" and is_own(row)} - failing
    subjects = {subject: version for (subject, _), version in versions.items()}
    titles = {}
    for known in baselines:
        if not known.built_in:  # those also name cases of ops that this run generated none for
            warnings += [f"{known.place}: {item!r} matches no case" for item in known.unmatched]
        if not known.built_in and not subjects.keys() & known.entry.backends:
            warnings.append(f"{known.place} matches nothing: {', '.join(known.entry.backends)} did not run")
        expected_to_fail = {case for case, _ in known.records} or known.case_ids
        for subject in subjects.keys() & known.entry.backends:
            if known.takes_records and seed is None:
                changes[subject]["fixed"] |= {case for case in expected_to_fail if (subject, case) in passing}
            then = {
                seen.version
                for found in known.records.values()
                for seen, _ in found
                if seen.backend == subject
            }
            if then - {subjects[subject]}:
                titles[subject] = (
                    f"{subject} {subjects[subject]}, since its baseline of {max(then) or 'no version'}"
                )
            elif (
                (known.case_ids and not known.built_in)
                or changes[subject]["fixed"]
                or changes[subject]["worse"]
            ):
                titles.setdefault(subject, f"{subject}, since its baseline")
    for subject, title in titles.items():
        warnings += [
            f"{title}: {words} {counted(len(cases), 'case')}: {listed(sorted(cases), _CASES_NAMED)}"
            for kind, words in _CHANGES.items()
            if (cases := changes[subject][kind])
        ]

    def marked(row: Row) -> Row:
        key = subject_of(row), row.case, row.output
        if row.is_failure and key in reasons and key not in objections:
            return replace(row, status="known", diagnosis=reasons[key], excused=row.diagnosis)
        if row.is_failure and objections.get(key):
            return replace(row, diagnosis="; ".join(filter(None, [objections[key], row.diagnosis])))
        return row

    return list(map(marked, rows)), list(dict.fromkeys(warnings))
