import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from conformance.cli import options


def init(
    ops: Annotated[
        list[str] | None,
        Argument(
            help="run_network for whole models. [default: grid_sample upsample maxpool to_float16]",
            show_default=False,
        ),
    ] = None,
    out: Annotated[Path, Option(help="The file to write.", dir_okay=False)] = Path("my_backend.py"),
    force: options.Force = False,
) -> int:
    """Write a backend file for the ops that you pick."""
    from conformance.jobs.init import STARTER_OPS, write_backend

    write_backend(out, ops or STARTER_OPS, force)
    print(f"Wrote {out}. Call your code from it, then: conformance run -b {shlex.quote(str(out))}")
    return 0
