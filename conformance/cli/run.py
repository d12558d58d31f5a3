from pathlib import Path
from typing import Annotated

from typer import Option

from conformance.cli import options


def run(
    backend: Annotated[
        list[str] | None,
        Option("--backend", "-b", help="A built-in name or a Python file.  [default: numpy, torch, cupy]"),
    ] = None,
    selection: options.Selection = None,
    out: Annotated[Path, Option(help="The folder for the reports.", file_okay=False)] = Path(
        "reports/latest"
    ),
    seed: Annotated[int | None, Option(help="Draw fresh data, and check it without goldens.")] = None,
    cases: options.Suites = None,
    baseline: Annotated[list[Path] | None, Option(help="A file of known discrepancies.", exists=True)] = None,
    write_baseline: Annotated[
        Path | None, Option(help="Add today's failures to this baseline, and accept them.", dir_okay=False)
    ] = None,
    strict: options.Strict = False,
    no_skips: Annotated[bool, Option("--no-skips", help="Fail if any case is skipped.")] = False,
    profile: options.Profile = None,
    dialect: options.Dialect = None,
    library: options.Library = None,
    references: options.References = None,
    jobs: options.Jobs = None,
    timeout: Annotated[float, Option(min=0.1, help="Seconds that a backend may take for one case.")] = 30,
    show_output: options.ShowOutput = False,
    json: options.Json = False,
) -> int:
    """Check backends against the reference, the goldens and each other."""
    from conformance.backends.workers import WorkerSettings
    from conformance.bounds.profile import parse_profile
    from conformance.gate.plan import Plan
    from conformance.gate.run import run_gate
    from conformance.report import clear_reports, print_summary, progress, results_json, write_reports

    plan = Plan(
        backends=backend or (),
        selection=selection,
        seed=seed,
        suites=cases or (),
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
    with progress() as advance:
        results = run_gate(plan, advance, on_start=lambda: clear_reports(out))
    write_reports(results, out)
    if json:
        print(results_json(results))
    else:
        print_summary(results, out)
    return 0 if results.conforms else 1
