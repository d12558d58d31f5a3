"""`conformance check`: judge the outputs that a program wrote into an export.

The cases are read back from the export, so it stays checkable after the built-in suites have changed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from conformance.bounds import FLOAT32
from conformance.documents import converted
from conformance.errors import InputError
from conformance.files import read_limited
from conformance.jobs.exchange.judged import compare_with_last_check
from conformance.jobs.exchange.manifest import MANIFEST, ExportedCase, read_manifest
from conformance.jobs.run.gate import conclude, judge_all
from conformance.jobs.run.plan import Plan
from conformance.judge.baselines import load_baselines
from conformance.judge.results import REFERENCE, Claim, Results
from conformance.progress import Progress, no_progress
from conformance.spec import OPS, Call, Case, Outcome, Port
from conformance.spec.generated import all_cases
from conformance.spec.selection import select
from conformance.wording import counted
from conformance.workers.registry import BUILT_IN


@dataclass(frozen=True, eq=False, kw_only=True)
class _StoredCase(Case):
    folder: Path
    entry: ExportedCase

    @cached_property
    def id(self) -> str:
        return self.entry.id

    def call(self) -> Call:
        entry, op = self.entry, OPS[self.op]
        try:
            given = {
                name: converted(name, value, op.options[name].annotation)
                for name, value in entry.options.items()
                if name in op.options and name not in entry.left_out
            }
            if unknown := entry.options.keys() - op.options.keys():
                raise ValueError(f"{op.name} has no option `{min(unknown)}`")
            tensors = [(tensor.name, tensor.read(self.folder)) for tensor in entry.inputs]
            given |= {name: x for name, x in tensors if name in op.keywords}
            inputs = tuple(x for name, x in tensors if name not in op.keywords)
            call = Call(self.op, inputs, given, entry.dialect, entry.built_for)
            if call.digest() != entry.digest:
                raise ValueError("its inputs or options were changed after the export")
        except ValueError as error:
            raise InputError(f"{self.folder}: {entry.id}: {error}") from error
        return call


def check_export(
    folder: Path,
    name: str,
    plan: Plan,
    progress: Progress = no_progress,
    on_start: Callable[[], None] | None = None,
) -> Results:
    """`name` stands for the program in the results and in baselines."""
    plan = replace(plan, job=["check", str(folder), "--name", name])
    if name in (*BUILT_IN, REFERENCE) or name.startswith("golden:"):
        name += " (exported)"  # or it would be taken for that backend, baselines and all
    built_in = {case.id: case for case in all_cases()}
    stored = {
        entry.id: _stored(folder, entry, built_in.get(entry.id)) for entry in read_manifest(folder).cases
    }
    baselines = load_baselines(plan.baseline_files(), built_in.keys() | stored.keys())
    cases = [stored[case.id] for case in select(list(stored.values()), plan.selection)]
    if not any((folder / file).exists() for case in cases for file in case.entry.answers):
        raise InputError(f"nothing was compared: {folder} holds none of the outputs that {MANIFEST} lists")
    if on_start:
        on_start()
    program = Port(name, "", "unknown", plan.profile or FLOAT32)
    work = [(case, [(program, _outcome(folder, case.entry))]) for case in cases]
    results = conclude(
        plan, [program], judge_all(work, plan, baselines, progress), cases, baselines, notes=[]
    )
    old, renewed = compare_with_last_check(
        folder, [case.entry for case in stored.values()], {case.id for case in cases}
    )
    claims = [_with_age(claim, old, renewed) for claim in results.claims]
    answered = {row.op for row in results.rows if row.status != "skip"}
    if absent := sum(
        case.is_big and case.op in answered and case.id not in stored for case in built_in.values()
    ):
        scope = f" The export lacks {counted(absent, 'big case')} of these ops."
        claims = [replace(one, sentence=one.sentence + scope * (one.verdict == "conforms")) for one in claims]
    return replace(results, claims=claims)


def _with_age(claim: Claim, old: int, renewed: int) -> Claim:
    if old and renewed and claim.verdict == "conforms":
        sentence = (
            f"{claim.port} is inconclusive: it answered {renewed:,} cases again, but the outputs of {old:,} "
            "were judged before, as if it had stopped early. Run it on every case, or use -k."
        )
        return Claim(claim.port, "inconclusive", sentence)
    age = (
        f" The outputs of {counted(old, 'case')} were judged before, and have not been written since."
        if old
        else ""
    )
    return replace(claim, sentence=claim.sentence + age)


def _stored(folder: Path, entry: ExportedCase, namesake: Case | None) -> _StoredCase:
    if entry.op not in OPS:
        raise InputError(f"{folder / MANIFEST}: unknown op {entry.op!a}; --ops FILE adds yours")
    names = OPS[entry.op].outputs
    if names and (unknown := [tensor.name for tensor in entry.outputs if tensor.name not in names]):
        raise InputError(f"{folder / MANIFEST}: {entry.id}: {entry.op} has no output {unknown[0]!a}")
    if namesake and namesake.call().digest() == entry.digest:
        return _StoredCase(
            entry.op,
            namesake.settings,
            has_golden=namesake.has_golden,
            tier=namesake.tier,
            folder=folder,
            entry=entry,
        )
    return _StoredCase(entry.op, {"dialect": entry.dialect}, folder=folder, entry=entry)


def _outcome(folder: Path, entry: ExportedCase) -> Outcome:
    if (folder / entry.skip_file).is_file():
        reason = read_limited(folder / entry.skip_file).decode("utf-8-sig", errors="replace")
        if any((folder / tensor.file).exists() for tensor in entry.outputs):
            return Outcome("error", reason=f"it has both outputs and {entry.skip_file}; delete the older")
        return Outcome("skip", reason=" ".join(reason.split()) or "declined")
    try:
        return Outcome("ran", {tensor.name: tensor.read(folder) for tensor in entry.outputs})
    except ValueError as error:
        return Outcome("error", reason=str(error))
