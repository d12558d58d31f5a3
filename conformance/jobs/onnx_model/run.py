"""Read the model and its inputs, get each port's tensors, and judge them."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from conformance.arrays import Outputs
from conformance.errors import InputError
from conformance.frameworks.onnx.graph import to_graph
from conformance.frameworks.onnx.model import Model, read_model
from conformance.frameworks.onnx.running import Runtime, onnx_runtime
from conformance.frameworks.onnx.shapes import require_within_limit
from conformance.graph.nodes import NoReference
from conformance.jobs.model.dumps import is_our_dump, write_dump
from conformance.jobs.onnx_model.claims import Judged, claim_of
from conformance.jobs.onnx_model.dumps import by_model_names, dump_of
from conformance.jobs.onnx_model.inputs import drawn_inputs, fitted, input_files, read_inputs
from conformance.jobs.onnx_model.plan import DEFAULT_BACKEND, OnnxPlan, claimed_outputs, on_own_data
from conformance.jobs.onnx_model.ports import Trial
from conformance.jobs.onnx_model.tensor_files import NamedTensors, open_tensors
from conformance.judge.results import RERUN_OUT, Results
from conformance.judge.threads import available_cores
from conformance.progress import Progress, no_progress
from conformance.spec import Port
from conformance.wording import counted, quote
from conformance.workers.backend import BackendSpec, Unavailable
from conformance.workers.pool import WorkerSettings
from conformance.workers.registry import require_known

SAVED_INPUTS = "input.npz"


def run_onnx_model(
    plan: OnnxPlan, progress: Progress = no_progress, on_start: Callable[[], None] | None = None
) -> Results:
    """No rows come back when the plan only saves files. `on_start` is called once the files prove sound."""
    with prepared(plan, progress) as (trials, dumps, notes):
        only_saves = (plan.save or plan.save_inputs) and not (plan.backends or plan.dumps)
        if on_start and not only_saves:
            on_start()
        _save(plan, trials[0])
        if only_saves:
            return Results([], plan.command())
        by_port = []
        for source in dict.fromkeys(plan.backends or [DEFAULT_BACKEND] * (not plan.dumps)):
            with opened(plan, source) as runtime:
                by_port.append([trial.of_runtime(runtime) for trial in trials])
        by_port += [[judged_dump(trials[0], dump)] for dump in dumps]
        caveats = [f"on {counted(len(trials), 'input')}"] * (len(trials) > 1)
        caveats += ["on a drawn input"] * _is_drawn(plan, trials[0].model, dumps)
        return _results(plan, by_port, notes, caveats)


@contextmanager
def prepared(
    plan: OnnxPlan, progress: Progress = no_progress
) -> Iterator[tuple[list[Trial], list[NamedTensors], list[str]]]:
    """A trial for each input, the dumps, and notes on both."""
    require_known(plan.backends)
    names = [path.name for path in (*map(Path, dict.fromkeys(plan.backends)), *plan.dumps)]
    if shared := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two backends or dumps are both called {shared[0]}; rename one of the files")
    model, files = read_model(plan.model), list(input_files(plan.inputs))
    if len(files) > 1 and (plan.dumps or plan.save or plan.save_inputs):
        raise InputError("a dump is of one run; give one --input")
    with ExitStack() as stack:
        found = [by_model_names(stack.enter_context(open_tensors(path)), model) for path in plan.dumps]
        dumps, notes = [dump for dump, _ in found], [note for _, own in found for note in own]
        if files:
            sets = [read_inputs(file, model) for file in files]
        elif _is_drawn(plan, model, dumps):
            sets = [drawn_inputs(model, plan.seed)]
            notes.append(
                "drew " + ", ".join(f"{name} as {x.dtype}{list(x.shape)}" for name, x in sets[0].items())
            )
        else:
            sets = [fitted(dumps[0].path, dumps[0], model) if dumps else {}]
        for inputs in {tuple(x.shape for x in one.values()): one for one in sets}.values():
            require_within_limit(model, inputs)
        for dump in dumps:
            _require_same_inputs(dump, model, sets[0])
        graph = to_graph(model, sets[0], dumps[0] if dumps else ())
        if not graph.nodes:
            raise InputError(f"{plan.model}: no node lies between its inputs and its outputs")
        claimed_outputs(plan.layers, graph)
        cases = [f"{plan.model.name} on {file}" for file in files] if len(files) > 1 else [plan.model.name]
        yield [Trial(plan, model, *pair, progress) for pair in zip(sets, cases, strict=True)], dumps, notes


def _is_drawn(plan: OnnxPlan, model: Model, dumps: Sequence[NamedTensors]) -> bool:
    return (
        bool(model.inputs)
        and not plan.inputs
        and not (dumps and all(name in dumps[0] for name in model.inputs))
    )


def _require_same_inputs(dump: NamedTensors, model: Model, inputs: Outputs) -> None:
    for name in model.inputs.keys() & dump.keys():
        with np.errstate(all="ignore"):
            own, kept = inputs[name].ravel(), dump[name].ravel()
            if not (
                np.array_equal(own.astype(kept.dtype), kept, True)
                or np.array_equal(own, kept.astype(own.dtype), True)
            ):
                raise InputError(
                    f"{dump.path}: its {quote(name)} is not the input; give the --input that it was made from"
                )


@contextmanager
def opened(plan: OnnxPlan, source: str) -> Iterator[Runtime]:
    settings = WorkerSettings(1, plan.timeout, available_cores(), plan.show_output)
    try:
        with (
            tempfile.TemporaryDirectory(prefix="conformance-") as scratch,
            onnx_runtime(BackendSpec(source, profile=plan.profile), settings, Path(scratch)) as runtime,
        ):
            yield replace(runtime, port=replace(runtime.port, profile=on_own_data(runtime.port.profile)))
    except Unavailable as error:
        raise error.refusal(source) from error


def judged_dump(trial: Trial, tensors: NamedTensors) -> Judged:
    port = Port(tensors.path.name, "", "dump", on_own_data(trial.plan.profile))
    judged = trial.of_dump(port, dump_of(tensors, trial.model, trial.inputs))
    graph, failing = judged.graph, [row.output for row in judged.rows if row.is_failure]
    if _is_drawn(trial.plan, trial.model, [tensors]) and any(
        graph.inputs.keys() & graph.reads(graph.producers[name])
        for name in {*failing, *graph.feeding(failing, judged.shown)}
    ):
        raise InputError(
            f"{tensors.path}: it does not fit the drawn input; give the --input that it was made from"
        )
    return judged


def _save(plan: OnnxPlan, trial: Trial) -> None:
    inputs = plan.save_inputs and plan.save_inputs / SAVED_INPUTS
    for path in filter(None, (plan.save, inputs)):
        plan.overwriting().check(path, is_our_dump)
    if plan.save:
        try:
            write_dump(plan.save, to_graph(trial.model, trial.inputs).reference_outputs())
        except NoReference as error:
            raise InputError(f"--save: the reference cannot run {plan.model.name}: {error}") from error
    if inputs:
        write_dump(inputs, trial.inputs.items())


def _results(
    plan: OnnxPlan, by_port: Sequence[Sequence[Judged]], notes: list[str], caveats: list[str]
) -> Results:
    runs = [run for runs in by_port for run in runs]
    rows = [row for run in runs for row in (*run.rows, *run.shipped)]
    if not rows:
        raise InputError(f"nothing was compared: the port gives none of the nodes {plan.layers}")
    if all(row.status == "skip" for row in rows):
        advice = ". Give an --input that it takes" * ("on a drawn input" in caveats)
        raise InputError(
            f"nothing was compared: every node was skipped, the first for: {rows[0].diagnosis}{advice}"
        )
    return Results(
        [replace(row, rerun=plan.command(RERUN_OUT)) if row.is_failure else row for row in rows],
        plan.command(),
        [runs[0].port for runs in by_port],
        list(dict.fromkeys([*notes, *(note for run in runs for note in run.notes)])),
        no_skips=plan.no_skips,
        opening=list(dict.fromkeys(line for run in runs for line in run.lines)),
        claims=[claim_of(plan, runs, caveats) for runs in by_port],
    )
