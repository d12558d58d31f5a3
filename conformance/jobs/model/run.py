"""The job of `model`: prepare the network, get each port's outputs, judge them, and say what was found."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from conformance.workers.backend import BackendSpec, Unavailable
from conformance.workers.registry import BUILT_IN, DEFAULTS, REFERENCE_BACKEND, require_known
from conformance.workers.backend_selection import line_up
from conformance.workers.pool import WorkerSettings, available_cores
from conformance.bounds import FLOAT32
from conformance.bounds.profile import SINGLE
from conformance.judge.results import RERUN_OUT, Participant, Results, Row
from conformance.frameworks.darknet import read_network
from conformance.frameworks.darknet.weights import read_weights, write_weights
from conformance.errors import InputError
from conformance.jobs.model.causes import with_causes
from conformance.jobs.model.claims import claim_of, claimed_layers
from conformance.jobs.model.dumps import is_our_dump, open_dump, write_dump
from conformance.jobs.model.inputs import read_input
from conformance.jobs.model.judge import Model, fitting_dialect, judge
from conformance.jobs.model.live import ModelFiles, run_backend
from conformance.jobs.model.plan import ModelPlan
from conformance.jobs.model.port import Port
from conformance.jobs.model.saving import check_copies, save_copies
from conformance.jobs.model.wording import dialect_line, notes_on, opening_lines
from conformance.frameworks.darknet.graph import check_runnable, reference_outputs
from conformance.frameworks.darknet.cfg.rewriting import cfg_for, companions
from conformance.frameworks.darknet.inputs.seeded_weights import seeded_input, seeded_weights

Progress = Callable[[str, int, int], None]


def run_model(
    plan: ModelPlan, progress: Progress = lambda *_: None, on_start: Callable[[], None] | None = None
) -> Results:
    """No rows come back when the plan only saves files. `on_start` is called once the files prove sound."""
    _check_plan(plan)
    require_known(plan.backends)
    plan = _with_declared_dialect(plan)
    with tempfile.TemporaryDirectory(prefix="conformance-") as scratch:
        model, dumps = _prepare(plan, Path(scratch))
        files = _write_files(plan, model, Path(scratch))
        claimed_layers(plan.layers, model.network)
        copies = {"model.cfg": files.cfg, "model.weights": files.weights, "input.npy": files.input}
        copies |= companions(model.network)
        if plan.save_inputs:
            check_copies(plan.save_inputs, copies, plan.overwriting())
        notes: list[str] = []
        if on_start and (plan.backends or plan.dumps or not (plan.save or plan.save_inputs)):
            on_start()
        ports = [*_backends(plan, model, files, Path(scratch), notes), *dumps]
        if plan.save:
            write_dump(plan.save, reference_outputs(model.network, model.weights, model.x))
        if plan.save_inputs:
            save_copies(plan.save_inputs, copies)
        if not ports and (plan.save or plan.save_inputs):
            return Results([], plan.command(), opening=[dialect_line(model.network)])
        if not ports:
            raise InputError("nothing to compare the reference with: give -b with a backend, or --against")
        return _judge_all(plan, model, ports, notes, progress)


def _check_plan(plan: ModelPlan) -> None:
    if plan.fold_batchnorm and "darknet" not in plan.backends:
        raise InputError("--fold-batchnorm is for -b darknet with the fork's --library")
    names = [path.name for path in (*map(Path, dict.fromkeys(plan.backends)), *plan.dumps)]
    if shared := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two backends or dumps are both called {shared[0]}; rename one of the files")
    if plan.save:
        plan.overwriting().check(plan.save, is_our_dump)


def _with_declared_dialect(plan: ModelPlan) -> ModelPlan:
    own = [BackendSpec(source) for source in plan.backends if source not in BUILT_IN and not plan.dialect]
    declared = {one.dialect for one in line_up(own, WorkerSettings())[0]} - {None}
    if len(declared) > 1:
        raise InputError("the backends declare different dialects; check each alone, or give --dialect")
    return replace(plan, dialect=declared.pop()) if declared else plan


def _prepare(plan: ModelPlan, scratch: Path) -> tuple[Model, list[Port]]:
    network = read_network(plan.cfg, plan.dialect, size=plan.size)
    check_runnable(network, network.time_steps)
    key = f"model {plan.seed}"
    x = read_input(plan.input, network) if plan.input else seeded_input(network, network.time_steps, key)
    profile = (plan.profile or FLOAT32).without_overflow()
    # darknet flushes float32's subnormals, and a dump does not say where it came from.
    if profile.storage.min_normal == SINGLE.min_normal:
        profile = profile.flushing()
    dumps = [
        Port(Participant(path.name, "", "dump", profile.name), profile, open_dump(path, network, len(x)))
        for path in plan.dumps
    ]
    if plan.weights:
        return Model(plan.cfg.name, network, read_weights(plan.weights, network), plan.weights, x), dumps
    weights = seeded_weights(network, key)
    write_weights(scratch / "model.weights", network, weights)
    return Model(plan.cfg.name, network, weights, scratch / "model.weights", x), dumps


def _write_files(plan: ModelPlan, model: Model, scratch: Path) -> ModelFiles:
    files = ModelFiles(scratch / "model.cfg", model.weights_file.resolve(), scratch / "input.npy")
    text = cfg_for(model.network, len(model.x), resized=plan.size is not None)
    files.cfg.write_bytes(text.encode(errors="replace"))
    np.save(files.input, model.x)
    for name, source in companions(model.network).items():
        shutil.copyfile(source, scratch / name)
    return files


def _backends(
    plan: ModelPlan, model: Model, files: ModelFiles, scratch: Path, notes: list[str]
) -> Iterator[Port]:
    has_task = plan.backends or plan.dumps or plan.save or plan.save_inputs
    settings = WorkerSettings(1, plan.timeout, available_cores(), plan.show_output)
    for source in dict.fromkeys(plan.backends if has_task else DEFAULTS):
        # The reference is what the others are judged against; it is not judged against itself.
        if source == REFERENCE_BACKEND:
            continue
        # A darknet is what it is, even when it is judged as the other one.
        dialect = None if source == "darknet" else model.network.dialect
        spec = BackendSpec(source, plan.library, dialect, plan.profile, plan.fold_batchnorm)
        try:
            yield run_backend(spec, model.network, files, scratch, settings)
        except Unavailable as error:
            if plan.backends:
                raise InputError(f"cannot load the backend {source}: {error}") from error
            notes.append(f"{spec.name} was not run: {error}")


def _judge_all(
    plan: ModelPlan, model: Model, ports: Sequence[Port], notes: list[str], progress: Progress
) -> Results:
    rows: list[Row] = []
    mismatches: list[str] = []
    findings: list[str] = []
    claims = []
    claimed = claimed_layers(plan.layers, model.network)
    for port in ports:
        judged = []
        for row in judge(model, port):
            judged.append(row)
            progress(port.name, len(judged), len(port.outputs))
        judged.sort(key=lambda row: int(row.output or -1))
        judged = [row for row in judged if claimed is None or not row.output or int(row.output) in claimed]
        if dialect := fitting_dialect(model, port, judged):
            mismatches.append(
                f"{port.name} fails as {model.network.dialect}, but passes as {dialect}: "
                f"it follows the other dialect (--dialect {dialect})"
            )
            cause = f"the dialect {dialect}"
            judged = [
                replace(row, diagnosis=f"matches {cause}", cause=cause) if row.status == "fail" else row
                for row in judged
            ]
        else:
            judged = with_causes(model, port, judged)
        judged = [_finished(row, plan) for row in judged]
        findings += opening_lines(model.network, port, judged)
        notes += notes_on(plan, model.network, port, judged)
        claims.append(claim_of(plan, model.network, port.name, judged, port.is_stub))
        rows += judged
    if not rows:
        raise InputError(f"nothing was compared: the port gives none of the layers {plan.layers}")
    if all(row.status == "skip" for row in rows):
        raise InputError(f"nothing was compared: every layer was skipped, the first for: {rows[0].diagnosis}")
    warnings = [f"{model.name}, line {line}: {message}" for line, message in model.network.warnings]
    opening = [*mismatches, *findings, dialect_line(model.network)]
    return Results(
        rows,
        plan.command(),
        [port.participant for port in ports],
        notes,
        warnings,
        no_skips=plan.no_skips,
        opening=opening,
        claims=claims,
    )


def _finished(row: Row, plan: ModelPlan) -> Row:
    row = row.strictly() if plan.strict else row
    return replace(row, rerun=" ".join([plan.command(), *RERUN_OUT])) if row.is_failure else row
