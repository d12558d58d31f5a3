"""`conformance strength`: mistakes caught and false alarms, beside the usual fixed tolerances."""

from typing import Annotated

from typer import Option

from conformance.cli import options


def strength(
    selection: Annotated[
        str | None, Option("-k", metavar="EXPR", help="Parts of names, joined by and, or, not.")
    ] = None,
    seeds: Annotated[int, Option(min=0, max=1000, help="Also run the gate on this many fresh seeds.")] = 0,
    seed: Annotated[int | None, Option(help="The first of those seeds; alone, it asks for one.")] = None,
    gate_only: Annotated[
        bool, Option("--gate-only", help="Only look for misses and false alarms, which is much quicker.")
    ] = False,
    listing: Annotated[bool, Option("--list", help="Describe the mistakes and the alternatives.")] = False,
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> int:
    """Score the gate on known mistakes and on correct alternatives."""
    from conformance.jobs.strength.run import measure_strength
    from conformance.jobs.strength.summary import catalogue_text, strength_json, strength_text
    from conformance.report.progress_bar import progress
    from conformance.workers.pool import WorkerSettings

    if listing:
        print(catalogue_text())
        return 0
    fresh = range(seeds) if seed is None else range(seed, seed + max(seeds, 1))
    settings = WorkerSettings(jobs or WorkerSettings.jobs)
    with progress() as advance:
        score = measure_strength(selection, fresh, settings, advance, gate_only)
    print(strength_json(score) if json else strength_text(score))
    return 0 if score.holds else 1
