from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from conformance.cli import options


def run(
    backend: Annotated[
        list[str] | None,
        Option(
            "--backend",
            "-b",
            metavar="BACKEND",
            help="A built-in name or a Python file.  [default: numpy, torch, cupy]",
        ),
    ] = None,
    selection: options.Selection = None,
    out: options.Out = options.DEFAULT_OUT,
    seed: options.Seed = None,
    cases: options.Suites = None,
    like: Annotated[
        Path | None,
        Option(
            metavar="CFG", help="Make the cases from this model's layers, options and sizes.", dir_okay=False
        ),
    ] = None,
    ops: options.Ops = None,
    baseline: options.Baselines = None,
    write_baseline: options.WriteBaseline = None,
    strict: options.Strict = False,
    no_skips: options.NoSkips = False,
    profile: options.Profile = None,
    dialect: options.Dialect = None,
    library: options.Library = None,
    references: options.References = None,
    jobs: options.Jobs = None,
    timeout: Annotated[
        float, Option(metavar="SECONDS", min=0.1, help="Seconds that a backend may take for one case.")
    ] = 30,
    show_output: options.ShowOutput = False,
    force: options.Force = False,
    json: options.Json = False,
) -> int:
    """Check backends against the reference, the goldens and each other."""
    from conformance.bounds.profile import parse_profile
    from conformance.cli.ending import report_and_exit_code, started
    from conformance.files import Overwriting
    from conformance.jobs.run.gate import run_gate
    from conformance.jobs.run.plan import Plan
    from conformance.workers.pool import WorkerSettings

    plan = Plan(
        backends=backend or (),
        selection=selection,
        seed=seed,
        suites=cases or (),
        like=like,
        ops=ops or (),
        baselines=baseline or (),
        write_baseline=write_baseline,
        references=references,
        library=library,
        dialect=dialect,
        profile=parse_profile(profile) if profile else None,
        strict=strict,
        no_skips=no_skips,
        workers=WorkerSettings(jobs or WorkerSettings.jobs, timeout, show_output=show_output),
    )
    results = started(partial(run_gate, plan), out, Overwriting(force, plan.files()))
    return report_and_exit_code(results, out, json)
