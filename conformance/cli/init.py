from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from conformance.cli import options
from conformance.wording import command_line


def init(
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[OPS]...",
            help="run_network for whole models. [default: grid_sample upsample maxpool to_float16]",
            show_default=False,
        ),
    ] = None,
    out: Annotated[Path, Option(help="The file to write.", dir_okay=False)] = Path("my_backend.py"),
    ops: options.Ops = None,
    force: options.Force = False,
) -> int:
    """Write a backend file for the ops that you pick."""
    from conformance.jobs.init import STARTER_OPS, write_backend

    write_backend(out, names or STARTER_OPS, force)
    print(f"Wrote {out}. Call your code from it, then: {command_line(['run'], {'-b': out, '--ops': ops})}")
    return 0
