"""The command line: arguments in, a library call, an exit code out.

Commands import the library inside their bodies, so that `--help` and `cfg` start quickly.
"""

import sys
from typing import NoReturn

import typer

from conformance.cli.cfg import cfg
from conformance.cli.exchange import check, export
from conformance.cli.exits import exit_code_of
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

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for _command in (run, cfg, model, weights, sweep, shrink, export, check, init, list_, record, strength):
    # Without `short_help`, the list of commands would cut each sentence off.
    app.command(_command.__name__.rstrip("_"), short_help=_command.__doc__)(_command)


@app.callback()
def _root() -> None:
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
