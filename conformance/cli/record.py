from typing import Annotated

from typer import Argument, Option

from conformance.cli import options

_SHOWN_DIFFERENCES = 5


def record(
    source: Annotated[str, Argument(help="darknet, pytorch or pytorch-cuda.")],
    op: Annotated[list[str] | None, Option(metavar="OP", help="Record only this op.")] = None,
    check: Annotated[
        bool, Option("--check", help="Write nothing; exit 1 unless the stored goldens agree.")
    ] = False,
    dialect: options.Dialect = None,
    library: options.Library = None,
    references: options.References = None,
    jobs: options.Jobs = None,
    force: options.Force = False,
) -> int:
    """Write goldens from the real upstream program."""
    from conformance.files import Overwriting, holds
    from conformance.frameworks.goldens import built_in_references
    from conformance.jobs import record as recorder
    from conformance.report.progress_bar import progress
    from conformance.spec.goldens import GOLDEN_MARK
    from conformance.wording import counted
    from conformance.workers.pool import WorkerSettings

    with progress() as advance:
        takes = recorder.record(
            recorder.find_source(source, dialect),
            references or built_in_references(),
            ops=op or (),
            library=library,
            settings=WorkerSettings(jobs or WorkerSettings.jobs),
            progress=advance,
        )
    for take in () if check else takes:
        Overwriting(force, [library]).check(take.path, holds(GOLDEN_MARK))
    confirmed = True
    for take in takes:
        differences = take.differences() if check else []
        if check:
            state = f"{len(differences)} differ" if differences else "confirmed"
        else:
            state = "written" if take.save() else "unchanged"
        print(f"{take.path}: {counted(len(take.cases), 'case')}, {state}")
        for difference in differences[:_SHOWN_DIFFERENCES]:
            print(f"  {difference}")
        confirmed &= not differences
    return 0 if confirmed else 1
