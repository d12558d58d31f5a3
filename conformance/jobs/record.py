"""Recording goldens from the real programs, and confirming those that are stored."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from conformance.arrays import Outputs
from conformance.bounds.profile import parse_profile
from conformance.dialects import DEFAULT_DIALECT, DialectName
from conformance.errors import InputError
from conformance.frameworks.goldens import SOURCES, Source
from conformance.judge.compare import agreement
from conformance.judge.measure import measure, mismatch
from conformance.progress import Progress, no_progress
from conformance.spec import Case, Outcome, Port
from conformance.spec.goldens import (
    Entry,
    GoldenError,
    Provenance,
    Recording,
    read_recording,
    write_recording,
)
from conformance.spec.suite import load_cases
from conformance.workers.backend import BackendSpec
from conformance.workers.backend_selection import line_up
from conformance.workers.execution import run_calls
from conformance.workers.pool import LAST_PRINTED, WorkerSettings


@dataclass(frozen=True)
class Take:
    """One op, freshly recorded."""

    path: Path
    cases: Sequence[Case]
    recording: Recording

    def save(self) -> bool:
        """Write it, unless only the date would change. Returns whether it wrote."""
        stored = self._stored()
        if isinstance(stored, Recording) and _is_same(stored, self.recording):
            return False
        write_recording(self.path, self.recording)
        return True

    def differences(self) -> list[str]:
        """How the stored golden departs from this one by more than two correct runs may."""
        stored = self._stored()
        if isinstance(stored, GoldenError):
            return [str(stored)]
        gone = sorted(stored.entries.keys() - self.recording.entries.keys())
        found = ((case.id, _difference(case, stored, self.recording)) for case in self.cases)
        return [f"{case}: no longer a case" for case in gone] + [
            f"{case}: {why}" for case, why in found if why
        ]

    def _stored(self) -> Recording | GoldenError:
        try:
            return read_recording(self.path)
        except GoldenError as error:
            return error


def find_source(name: str, dialect: DialectName | None) -> Source:
    for source in SOURCES:
        if source.name == name and (dialect or DEFAULT_DIALECT) in source.dialects:
            return source
    names = ", ".join(dict.fromkeys(source.name for source in SOURCES))
    raise InputError(f"cannot record {name!r}{f' as {dialect}' if dialect else ''}: the sources are {names}")


def record(
    source: Source,
    references: Path,
    *,
    ops: Sequence[str] = (),
    library: Path | None = None,
    settings: WorkerSettings,
    progress: Progress = no_progress,
) -> list[Take]:
    covered = [case for case in load_cases() if source.covers(case)]
    if unknown := set(ops) - {case.op for case in covered}:
        raise InputError(f"{source.name} records no op {min(unknown)!r}")
    cases = [case for case in covered if not ops or case.op in ops]
    spec = BackendSpec(source.backend, library, source.dialects[0])
    (backend,), _ = line_up([spec], settings)
    by_op: dict[str, dict[Case, Outcome]] = {}
    outcomes = run_calls(spec, [case.call for case in cases], settings)
    for done, (case, outcome) in enumerate(zip(cases, outcomes, strict=True), start=1):
        by_op.setdefault(case.op, {})[case] = outcome
        progress(source.name, done, len(cases))
    every_outcome = [outcome for results in by_op.values() for outcome in results.values()]
    if all(outcome.status == "skip" for outcome in every_outcome):
        why = every_outcome[0].reason if every_outcome else "it has no cases"
        raise InputError(f"nothing to record from {source.folder}: {why}")
    return [
        Take(source.path(references, op), list(results), _recording(source, backend, op, results))
        for op, results in by_op.items()
    ]


def _recording(source: Source, backend: Port, op: str, results: dict[Case, Outcome]) -> Recording:
    today = datetime.date.today().isoformat()
    provenance = Provenance(
        source.folder,
        backend.version,
        backend.device,
        today,
        backend.profile.name,
        backend.remarks.get(op, ""),
    )
    # What a dying program prints holds local paths, and differs from run to run.
    entries = {
        case.id: Entry(case.call().digest(), one.status, one.reason.partition(LAST_PRINTED)[0])
        for case, one in results.items()
    }
    outputs = {entries[case.id].digest: one.outputs for case, one in results.items() if one.outputs}
    return Recording(provenance, entries, outputs)


def _is_same(stored: Recording, fresh: Recording) -> bool:
    return (
        msgspec.structs.replace(stored.provenance, date=fresh.provenance.date) == fresh.provenance
        and stored.entries == fresh.entries
        and all(_bits(stored.outputs.get(digest, {})) == _bits(one) for digest, one in fresh.outputs.items())
    )


def _bits(outputs: Outputs) -> dict[str, tuple[tuple[int, ...], bytes]]:
    return {name: (output.shape, output.tobytes()) for name, output in outputs.items()}


def _difference(case: Case, stored: Recording, fresh: Recording) -> str:
    old, new = stored.entries.get(case.id), fresh.entries[case.id]
    if old is None or old.digest != new.digest:
        return "not recorded for these inputs"
    if old.status != new.status:
        return f"was `{old.status}`, is now `{new.status}` {new.reason}"
    before, now = stored.outputs.get(old.digest, {}), fresh.outputs.get(new.digest, {})
    if _bits(before) == _bits(now):
        return ""
    if before.keys() != now.keys():
        return "has other outputs"
    # Another processor may round differently.
    for name, expected in case.call().expect(parse_profile(fresh.provenance.profile)).items():
        if mismatch(before[name], expected) or mismatch(now[name], expected):
            return f"`{name}` has another shape or type"
        if wrong := measure(now[name], agreement(expected, before[name], expected)).wrong:
            return f"`{name}` differs in {wrong:,} of its elements"
    return ""
