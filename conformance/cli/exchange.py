from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from conformance.cli import options
from conformance.wording import command_line


def export(
    folder: Annotated[Path, Argument(metavar="DIR", file_okay=False)],
    selection: options.Selection = None,
    seed: options.Seed = None,
    cases: options.Suites = None,
    ops: options.Ops = None,
    force: options.Force = False,
) -> int:
    """Write cases as files, for a program in any language."""
    from conformance.files import Overwriting
    from conformance.jobs.exchange.export import export_cases
    from conformance.jobs.exchange.manifest import MANIFEST
    from conformance.report.progress_bar import progress
    from conformance.spec.generated import all_cases
    from conformance.spec.selection import select
    from conformance.wording import counted

    selected = select(all_cases(cases or (), seed=seed), selection)
    # The big cases of all ops would fill gigabytes.
    left_out = [] if selection else [case for case in selected if case.is_big]
    selected = selected if selection else [case for case in selected if not case.is_big]
    with progress() as advance:
        export_cases(folder, selected, Overwriting(force, cases or ()), advance)
    count = counted(len(selected), "case")
    check_command = command_line(["check", folder], {"--ops": ops})
    print(f"{folder / MANIFEST} lists {count}. Write the outputs, then: {check_command}")
    if left_out:
        print(f"It leaves out {counted(len(left_out), 'big case')}; name your ops with -k to get theirs.")
    return 0


def check(
    folder: Annotated[Path, Argument(metavar="DIR", exists=True, file_okay=False)],
    name: Annotated[str, Option(help="What to call the program in results and baselines.")] = "program",
    selection: options.Selection = None,
    ops: options.Ops = None,
    out: options.Out = options.DEFAULT_OUT,
    baseline: options.Baselines = None,
    write_baseline: options.WriteBaseline = None,
    strict: options.Strict = False,
    no_skips: options.NoSkips = False,
    profile: options.Profile = None,
    jobs: options.Jobs = None,
    force: options.Force = False,
    json: options.Json = False,
) -> int:
    """Judge the outputs that your program wrote into an export."""
    from conformance.bounds.profile import parse_profile
    from conformance.cli.ending import report_and_exit_code, started
    from conformance.files import Overwriting
    from conformance.jobs.exchange.check import check_export
    from conformance.jobs.run.plan import Plan
    from conformance.workers.pool import WorkerSettings

    plan = Plan(
        selection=selection,
        ops=ops or (),
        baselines=baseline or (),
        write_baseline=write_baseline,
        profile=parse_profile(profile) if profile else None,
        strict=strict,
        no_skips=no_skips,
        workers=WorkerSettings(jobs or WorkerSettings.jobs),
    )
    results = started(partial(check_export, folder, name, plan), out, Overwriting(force, plan.files()))
    return report_and_exit_code(results, out, json)
