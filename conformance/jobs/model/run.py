"""The job of `model` for a darknet cfg: prepare the network, get each port's outputs, and judge them."""

import contextlib
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from conformance.bounds.profile import FLOAT32, SINGLE
from conformance.dialects import DialectName
from conformance.errors import InputError
from conformance.frameworks.darknet import Network, parse_network, read_network
from conformance.frameworks.darknet.cfg.forks import FORKS
from conformance.frameworks.darknet.cfg.rewriting import cfg_for, companions
from conformance.frameworks.darknet.graph import INPUT, check_runnable, heads_of, to_graph
from conformance.frameworks.darknet.inputs.seeded_weights import seeded_input, seeded_weights
from conformance.frameworks.darknet.weights import read_weights, write_weights
from conformance.graph import Graph
from conformance.jobs.model.claims import claim_of, claimed_outputs
from conformance.jobs.model.dumps import is_our_dump, open_dump, write_dump
from conformance.jobs.model.inputs import read_input
from conformance.jobs.model.judging import judge_run, with_causes
from conformance.jobs.model.live import ModelFiles, run_backend
from conformance.jobs.model.plan import ModelPlan
from conformance.jobs.model.saving import check_copies, save_copies
from conformance.jobs.model.wording import notes_on, opening_lines
from conformance.judge.judge import judge
from conformance.judge.results import RERUN_OUT, Results, Row
from conformance.judge.threads import available_cores
from conformance.progress import Progress, no_progress
from conformance.spec import Outcome, Port
from conformance.workers.backend import BackendSpec, Unavailable
from conformance.workers.backend_selection import line_up
from conformance.workers.pool import WorkerSettings
from conformance.workers.registry import BUILT_IN, DEFAULTS, REFERENCE_BACKEND, require_known

Runs = Sequence[tuple[Port, Outcome]]


def run_model(
    plan: ModelPlan, progress: Progress = no_progress, on_start: Callable[[], None] | None = None
) -> Results:
    """No rows come back when the plan only saves files. `on_start` is called once the files prove sound."""
    plan = _checked(plan, on_start)
    network = read_network(plan.cfg, plan.dialect, size=plan.size)
    with tempfile.TemporaryDirectory(prefix="conformance-") as scratch:
        graph, files, dumps = _prepare(plan, network, Path(scratch))
        claimed_outputs(plan.layers, graph)
        copies = {"model.cfg": files.cfg, "model.weights": files.weights, "input.npy": files.input}
        copies |= companions(network)
        if plan.save_inputs:
            check_copies(plan.save_inputs, copies, plan.overwriting())
        only_saves = (plan.save or plan.save_inputs) and not (plan.backends or plan.dumps)
        if on_start and not only_saves:
            on_start()
        notes: list[str] = []
        runs = [] if only_saves else [*_backends(plan, network, files, Path(scratch), notes), *dumps]
        if plan.save:
            write_dump(plan.save, graph.reference_outputs())
        if plan.save_inputs:
            save_copies(plan.save_inputs, copies)
        if not runs and (plan.save or plan.save_inputs):
            return Results([], plan.command(), opening=[_dialect_line(network)])
        if not runs:
            raise InputError("nothing to compare the reference with: give -b with a backend, or --against")
        return _judge_all(plan, graph, files, runs, notes, progress)


def _checked(plan: ModelPlan, on_start: Callable[[], None] | None) -> ModelPlan:
    """With the dialect that its backend files declare."""
    if plan.fold_batchnorm and "darknet" not in plan.backends:
        raise InputError("--fold-batchnorm is for -b darknet with the fork's --library")
    names = [path.name for path in (*map(Path, dict.fromkeys(plan.backends)), *plan.dumps)]
    if shared := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two backends or dumps are both called {shared[0]}; rename one of the files")
    if plan.save:
        plan.overwriting().check(plan.save, is_our_dump)
    require_known(plan.backends)
    own = [BackendSpec(source) for source in plan.backends if source not in BUILT_IN and not plan.dialect]
    if own and on_start and all(path.exists() for path in (plan.cfg, plan.weights, plan.input) if path):
        on_start()
    declared = {one.dialect for one in line_up(own, WorkerSettings())[0]} - {None}
    if len(declared) > 1:
        raise InputError("the backends declare different dialects; check each alone, or give --dialect")
    return replace(plan, dialect=declared.pop()) if declared else plan


def _prepare(plan: ModelPlan, network: Network, scratch: Path) -> tuple[Graph, ModelFiles, Runs]:
    check_runnable(network, network.time_steps)
    key = f"model {plan.seed}"
    x = read_input(plan.input, network) if plan.input else seeded_input(network, network.time_steps, key)
    profile = (plan.profile or FLOAT32).without_overflow()
    # darknet flushes float32's subnormals, and a dump does not say where it came from.
    if profile.storage.min_normal == SINGLE.min_normal:
        profile = profile.flushing()
    dumps = [
        (Port(path.name, "", "dump", profile), Outcome("ran", open_dump(path, network, len(x))))
        for path in plan.dumps
    ]
    weights = read_weights(plan.weights, network) if plan.weights else seeded_weights(network, key)
    files = ModelFiles(
        scratch / "model.cfg", (plan.weights or scratch / "model.weights").resolve(), scratch / "input.npy"
    )
    if not plan.weights:
        write_weights(files.weights, network, weights)
    files.cfg.write_bytes(cfg_for(network, len(x), resized=plan.size is not None).encode(errors="replace"))
    np.save(files.input, x)
    for name, source in companions(network).items():
        shutil.copyfile(source, scratch / name)
    return to_graph(network, weights, x, files.weights.read_bytes), files, dumps


def _backends(
    plan: ModelPlan, network: Network, files: ModelFiles, scratch: Path, notes: list[str]
) -> Iterator[tuple[Port, Outcome]]:
    settings = WorkerSettings(1, plan.timeout, available_cores(), plan.show_output)
    for source in dict.fromkeys(plan.backends if plan.backends or plan.dumps else DEFAULTS):
        # The reference is what the others are judged against; it is not judged against itself.
        if source == REFERENCE_BACKEND:
            continue
        # A darknet is what it is, even when it is judged as the other one.
        dialect = None if source == "darknet" else network.dialect
        spec = BackendSpec(source, plan.library, dialect, plan.profile, plan.fold_batchnorm)
        try:
            yield run_backend(spec, network, files, scratch, settings)
        except Unavailable as error:
            if plan.backends:
                raise error.refusal(source) from error
            notes.append(f"{spec.name} was not run: {error}")


def _judge_all(
    plan: ModelPlan, graph: Graph, files: ModelFiles, runs: Runs, notes: list[str], progress: Progress
) -> Results:
    network, claimed = graph.source.network, claimed_outputs(plan.layers, graph)
    caveats = ["on seeded weights"] * (not plan.weights)
    caveats += ["this excludes the boxes, whose decoding was not judged"] * bool(heads_of(network))
    rows: list[Row] = []
    mismatches, findings, claims = [], list[str](), []
    for port, outcome in runs:
        judged = judge_run(plan.cfg.name, graph, port, outcome, strict=plan.strict, progress=progress)
        judged = [row for row in judged if claimed is None or row.output in ("", *claimed)]
        if any(row.wrong for row in judged) and (dialect := _fitting_dialect(graph, files, port, outcome)):
            mismatches.append(
                f"{port.name} fails as {network.dialect}, but passes as {dialect}: "
                f"it follows the other dialect (--dialect {dialect})"
            )
            cause = f"the dialect {dialect}"
            judged = [
                replace(row, diagnosis=f"matches {cause}", cause=cause) if row.wrong else row
                for row in judged
            ]
        else:
            judged = with_causes(graph, port, outcome, judged)
        findings += opening_lines(graph, port, outcome, judged)
        notes += [*notes_on(graph, port, outcome, judged), *_advice(plan, network, port, judged)]
        claims.append(claim_of(plan, graph, port, judged, caveats))
        rows += (replace(row, rerun=plan.command(RERUN_OUT)) if row.is_failure else row for row in judged)
    if not rows:
        raise InputError(f"nothing was compared: the port gives none of the layers {plan.layers}")
    if all(row.status == "skip" for row in rows):
        raise InputError(f"nothing was compared: every layer was skipped, the first for: {rows[0].diagnosis}")
    warnings = [f"{plan.cfg.name}, line {line}: {message}" for line, message in network.warnings]
    opening = [*mismatches, *findings, _dialect_line(network)]
    return Results(
        rows,
        plan.command(),
        [port for port, _ in runs],
        notes,
        warnings,
        plan.no_skips,
        opening,
        claims=claims,
    )


def _fitting_dialect(graph: Graph, files: ModelFiles, port: Port, outcome: Outcome) -> DialectName | None:
    """Another dialect under which a port that fails would pass."""
    own, x = graph.source.network, graph.inputs[INPUT]
    size = (own.shape[2], own.shape[1]) if own.shape[2] else None
    # The other program is a likelier cause than a variant of the same one.
    for dialect in sorted(
        FORKS.keys() - {own.dialect}, key=lambda name: (FORKS[name] is FORKS[own.dialect], name)
    ):
        with contextlib.suppress(InputError):
            network = parse_network(own.text, dialect, path=own.path, size=size)
            check_runnable(network, len(x))
            other = to_graph(network, read_weights(files.weights, network), x)
            if all(other.shapes.get(name) == graph.shapes[name] for name in outcome.outputs) and not any(
                row.wrong for row, _ in judge("", other, port, outcome)
            ):
                return dialect
    return None


def _dialect_line(network: Network) -> str:
    return f"dialect {network.dialect} ({network.dialect_reason})"


def _advice(plan: ModelPlan, network: Network, port: Port, rows: Sequence[Row]) -> Iterator[str]:
    if network.time_steps > 1 and any(row.status == "unspecified" for row in rows):
        yield f"{port.name}: a cfg with fewer time_steps leaves less unjudged"
    seeded = [name for name, given in (("weights", plan.weights), ("input", plan.input)) if not given]
    if seeded and port.device == "dump" and any(row.wrong and not row.cause for row in rows[:1]):
        yield f"{port.name} was judged on seeded {' and '.join(seeded)}; give those it was made from"
