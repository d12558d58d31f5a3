"""The job of `model` for a darknet cfg: prepare the network, run each port on each input, and judge it."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from conformance.bounds import Profile
from conformance.bounds.profile import FLOAT32, SINGLE
from conformance.errors import InputError
from conformance.frameworks.darknet import Network, read_network
from conformance.frameworks.darknet.boxes.heads import decodable_heads
from conformance.frameworks.darknet.cfg.rewriting import companions
from conformance.frameworks.darknet.graph import check_runnable, to_graph
from conformance.frameworks.darknet.inputs.seeded_weights import seeded_input, seeded_weights
from conformance.frameworks.darknet.weights import read_weights, write_weights
from conformance.graph import Graph
from conformance.jobs.model.claims import claimed_outputs
from conformance.jobs.model.conclusions import conclude
from conformance.jobs.model.dumps import is_numbered, is_our_dump, open_dump, write_dump
from conformance.jobs.model.examining import Examiner
from conformance.jobs.model.inputs import Sample, input_files, one_batch, read_samples
from conformance.jobs.model.live import ModelFiles, Runner, backend_runner
from conformance.jobs.model.model_files import RUNNERS, require_runnable
from conformance.jobs.model.named_dumps import is_loose, open_named_dump
from conformance.jobs.model.plan import ModelPlan
from conformance.jobs.model.saving import check_copies, save_copies
from conformance.jobs.model.tally import Tally
from conformance.judge.results import Results
from conformance.judge.threads import available_cores
from conformance.progress import Progress, no_progress
from conformance.spec import Outcome, Port
from conformance.workers.backend import BackendSpec, Unavailable
from conformance.workers.backend_selection import declared_dialect
from conformance.workers.pool import WorkerSettings
from conformance.workers.registry import BUILT_IN, DEFAULTS, REFERENCE_BACKEND, require_known


@dataclass(frozen=True, eq=False)
class _Job:
    plan: ModelPlan
    graph: Graph  # on `first`
    files: ModelFiles
    inputs: Sequence[Path]
    first: Sample  # or all as one batch, if a dump is read or written
    scratch: Path
    progress: Progress

    @property
    def network(self) -> Network:
        return self.graph.source.network

    @property
    def settings(self) -> WorkerSettings:
        return WorkerSettings(1, self.plan.timeout, available_cores(), self.plan.show_output)


def run_model(
    plan: ModelPlan, progress: Progress = no_progress, on_start: Callable[[], None] | None = None
) -> Results:
    """No rows come back when the plan only saves files. `on_start` is called once the files prove sound."""
    plan = _checked(plan, on_start)
    network = read_network(plan.cfg, plan.dialect, size=plan.size)
    with tempfile.TemporaryDirectory(prefix="conformance-") as scratch, ExitStack() as stack:
        job = _prepare(plan, network, Path(scratch), progress)
        ports = [stack.enter_context(_against(job, path)) for path in plan.dumps]
        copies = {
            "model.cfg": job.files.cfg,
            "model.weights": job.files.weights,
            "input.npy": job.files.input,
        }
        copies |= companions(network)
        if plan.save_inputs:
            check_copies(plan.save_inputs, copies, plan.overwriting())
        only_saves = (plan.save or plan.save_inputs) and not (plan.backends or plan.dumps)
        if on_start and not only_saves:
            on_start()
        notes: list[str] = []
        tallies = [] if only_saves else [*_backends(job, notes), *(_tally(job, one) for one in ports)]
        if plan.save:
            write_dump(plan.save, job.graph.reference_outputs())
        if plan.save_inputs:
            job.files.write(network, job.first.x)
            save_copies(plan.save_inputs, copies)
        if not tallies and (plan.save or plan.save_inputs):
            return Results([], plan.command(), opening=[_dialect_line(network)])
        if not tallies:
            raise InputError("nothing to compare the reference with: give -b with a backend, or --against")
        return _results(plan, network, tallies, notes)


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
    for path in plan.dumps:
        require_runnable(path)
    own = [source for source in plan.backends if source not in BUILT_IN and not plan.dialect]
    if own and on_start and all(path.exists() for path in (plan.cfg, plan.weights, *plan.inputs) if path):
        on_start()
    return replace(plan, dialect=declared) if (declared := declared_dialect(own)) else plan


def _prepare(plan: ModelPlan, network: Network, scratch: Path, progress: Progress) -> _Job:
    check_runnable(network, network.time_steps)
    if plan.min_agreement is not None and not decodable_heads(network):
        raise InputError(
            f"--min-agreement is a share of detections, and {plan.cfg.name} has no head that gives boxes"
        )
    key, inputs = f"model {plan.seed}", input_files(plan.inputs)
    samples = read_samples(inputs, network)
    if not inputs:
        first = Sample.of(seeded_input(network, network.time_steps, key), "seeded input")
    elif plan.save or plan.save_inputs or not all(map(_is_model_file, plan.dumps)):
        first = one_batch(samples, network)
    else:
        first = next(samples)
        for done, _ in enumerate(samples, start=2):  # a bad file is better found now
            progress("reading", done, len(inputs))
    weights = read_weights(plan.weights, network) if plan.weights else seeded_weights(network, key)
    # Under its own name, by which some ports choose their strides.
    (folder := scratch / "cfg").mkdir()
    stored = (plan.weights or scratch / f"{plan.cfg.stem}.weights").resolve()
    files = ModelFiles(folder / plan.cfg.name, stored, scratch / "input.npy", plan.size is not None)
    if not plan.weights:
        write_weights(files.weights, network, weights)
    files.write(network, first.x)
    for name, source in companions(network).items():
        shutil.copyfile(source, folder / name)
    graph = to_graph(network, weights, first.x, files.weights.read_bytes)
    claimed_outputs(plan.layers, graph)
    return _Job(plan, graph, files, inputs, first, scratch, progress)


def _is_model_file(path: Path) -> bool:
    return path.suffix.lower() in RUNNERS and not path.is_dir()


@contextmanager
def _against(job: _Job, path: Path) -> Iterator[Runner]:
    port, batch = Port(path.name or path.resolve().name, "", "dump", loads_files=True), len(job.first.x)
    if _is_model_file(path):
        with RUNNERS[path.suffix.lower()](path, job.network, job.scratch, job.settings) as runner:
            yield runner
    elif not is_loose(path) and is_numbered(path, job.network, batch):
        outcome = Outcome("ran", open_dump(path, job.network, batch))
        yield Runner(port, lambda _: outcome)
    else:
        with open_named_dump(path) as capture:
            yield Runner(port, lambda _: capture)


def _backends(job: _Job, notes: list[str]) -> Iterator[Tally]:
    plan = job.plan
    for source in dict.fromkeys(plan.backends if plan.backends or plan.dumps else DEFAULTS):
        # The reference is what the others are judged against; it is not judged against itself.
        if source == REFERENCE_BACKEND:
            continue
        # A darknet is what it is, even when it is judged as the other one.
        dialect = None if source == "darknet" else job.network.dialect
        spec = BackendSpec(source, plan.library, dialect, plan.profile, plan.fold_batchnorm)
        try:
            with backend_runner(spec, job.network, job.files, job.scratch, job.settings) as runner:
                yield _tally(job, runner, runner.port.profile)
        except Unavailable as error:
            if plan.backends:
                raise error.refusal(source) from error
            notes.append(f"{spec.name} was not run: {error}")


def _tally(job: _Job, runner: Runner, profile: Profile | None = None) -> Tally:
    if not profile:
        profile = (job.plan.profile or FLOAT32).without_overflow()
        # darknet and ncnn flush float32's subnormals, and a dump does not say where it came from.
        profile = profile.flushing() if profile.storage.min_normal == SINGLE.min_normal else profile
    port = replace(runner.port, profile=profile)
    is_one_batch = port.device == "dump" or len(job.inputs) < 2
    samples: Iterable[Sample] = [job.first] if is_one_batch else read_samples(job.inputs, job.network)
    progress = job.progress if is_one_batch else no_progress
    examiner = Examiner(
        job.plan, job.files.weights, port, claimed_outputs(job.plan.layers, job.graph), progress
    )
    tally = Tally(examiner, job.graph, len(job.inputs) > 1)
    for done, sample in enumerate(samples):
        job.progress(port.name, done, len(job.inputs) or 1)
        for batch in sample.in_batches_of(runner.batch or len(sample.x)):
            tally.add(batch, runner.run(batch.x))
        # A port that does not run would take its time limit on each input.
        if "" in tally.rows:
            break
    return tally


def _results(plan: ModelPlan, network: Network, tallies: Sequence[Tally], notes: Sequence[str]) -> Results:
    conclusions = list(map(conclude, tallies))
    rows = [row for one in conclusions for row in one.rows]
    if not rows:
        raise InputError(_nothing_compared(plan, tallies[0]))
    if all(row.status == "skip" for row in rows):
        raise InputError(f"nothing was compared: every layer was skipped, the first for: {rows[0].diagnosis}")
    return Results(
        rows,
        plan.command(),
        [tally.port for tally in tallies],
        [*notes, *(note for one in conclusions for note in one.notes)],
        [f"{plan.cfg.name}, line {line}: {message}" for line, message in network.warnings],
        plan.no_skips,
        [*(line for one in conclusions for line in one.opening), _dialect_line(network)],
        claims=[one.claim for one in conclusions],
        detections=[tally.agreement for tally in tallies if tally.agreement],
    )


def _nothing_compared(plan: ModelPlan, tally: Tally) -> str:
    what = f"none of the layers {plan.layers}" if plan.layers else "no layer and no box"
    return f"nothing was compared: {tally.port.name if tally.tensors else 'the port'} gives {what}"


def _dialect_line(network: Network) -> str:
    return f"dialect {network.dialect} ({network.dialect_reason})"
