"""`conformance sweep`: every float32 through a float16 converter."""

from typing import Annotated, Literal

from typer import Option

from conformance.cli import options


def sweep(
    backend: Annotated[
        str,
        Option(
            "--backend", "-b", metavar="BACKEND", help="A built-in name, or a Python file with to_float16."
        ),
    ],
    rounding: Annotated[
        Literal["ieee", "tensorrt"], Option(help="Nearest-even, or the rule of TensorRT's Caffe parser.")
    ] = "ieee",
    patterns: Annotated[
        str, Option("--range", metavar="FIRST-LAST", help="Only these bit patterns, in hexadecimal.")
    ] = "0x00000000-0xffffffff",
    no_skips: Annotated[bool, Option("--no-skips", help="Fail if the converter declines any input.")] = False,
    jobs: options.Jobs = None,
    timeout: Annotated[
        float, Option(metavar="SECONDS", min=0.1, help="Seconds for each block of 2^25 inputs.")
    ] = 120,
    show_output: options.ShowOutput = False,
    json: options.Json = False,
) -> int:
    """Send all 2^32 float32 values through a backend's float16 converter."""
    from conformance.jobs.sweep.run import parse_range, run_sweep
    from conformance.jobs.sweep.summary import sweep_json, sweep_text
    from conformance.judge.results import EXIT_CODES
    from conformance.report.progress_bar import progress
    from conformance.workers.backend import BackendSpec
    from conformance.workers.pool import WorkerSettings

    settings = WorkerSettings(jobs or WorkerSettings.jobs, timeout, show_output=show_output)
    with progress() as advance:
        found = run_sweep(BackendSpec(backend), settings, rounding, parse_range(patterns), advance, no_skips)
    print(sweep_json(found) if json else sweep_text(found))
    return EXIT_CODES[found.verdict]
