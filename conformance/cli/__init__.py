"""The command line: arguments in, a library call, an exit code out.

Commands import the library inside their bodies, so that `--help` and `cfg` start quickly.
"""

import sys
from collections.abc import Callable
from itertools import chain
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from conformance.cli.cfg import cfg
from conformance.cli.exchange import check, export
from conformance.cli.exits import exit_code_of
from conformance.cli.half import half
from conformance.cli.init import init
from conformance.cli.listing import list_
from conformance.cli.model import model
from conformance.cli.record import record
from conformance.cli.run import run
from conformance.cli.shrink import shrink
from conformance.cli.strength import strength
from conformance.cli.sweep import sweep
from conformance.cli.weights import weights
from conformance.errors import InputError

_TASKS: dict[str, tuple[Callable[..., Any], ...]] = {
    "Check a converted model": (model, cfg),
    "Check a kernel or an op": (run, init, list_, shrink),
    "Check code in another language": (export, check),
    "Find what float16 breaks": (half, weights, sweep),
    "Maintain the gate": (record, strength),
}


def _name(command: Callable[..., Any]) -> str:
    return command.__name__.rstrip("_")


class _ByTask(TyperGroup):
    """typer groups commands only through rich, which is slow to import."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for task, commands in _TASKS.items():
            with formatter.section(task):
                formatter.write_dl([(_name(one).ljust(width), one.__doc__) for one in commands])


app = typer.Typer(cls=_ByTask, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for _command in chain.from_iterable(_TASKS.values()):
    app.command(_name(_command))(_command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("conformance", version("nn-conformance"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Is my port right, and if not, where and why?

    Exit codes: 0 conforms, 1 does not, 2 the call or a file is wrong, 3 inconclusive.
    """


def main() -> NoReturn:
    sys.exit(exit_code_of(_dispatch))


def _dispatch() -> int | None:
    if len(sys.argv) == 1:
        names = ", ".join(str(command.name) for command in app.registered_commands)
        raise InputError(f"name a command: {names}. `conformance --help` describes them")
    return app(prog_name="conformance", standalone_mode=False)
