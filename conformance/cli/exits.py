"""However a command is cut short, it ends in an exit code and at most one line."""

import io
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

import typer

from conformance.errors import InputError

_REFUSED = 2
# As shells report a death by signal: 128 and its number.
_INTERRUPTED, _PIPE_CLOSED, _TERMINATED = 130, 141, 143
_MAX_CAUSE_CHARACTERS = 2000


def exit_code_of(command: Callable[[], int | None]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the locale may be ASCII
    signal.signal(signal.SIGTERM, _unwind)
    try:
        code = command()
        print(end="", flush=True)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _without_output(_PIPE_CLOSED)
    except SystemExit as error:
        # typer and rich answer a closed pipe with 1, which here means "does not conform".
        if isinstance(error.__context__, BrokenPipeError):
            return _without_output(_PIPE_CLOSED)
        raise
    except InputError as error:
        return _refuse(str(error))
    except OSError as error:
        return _without_output(
            _refuse(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        )
    except MemoryError as error:
        return _refuse(f"out of memory. {error}")
    except typer.TyperException as error:
        return _refuse(error.format_message())
    return code or 0


def _unwind(*_: object) -> NoReturn:
    sys.exit(_TERMINATED)


def _without_output(code: int) -> int:
    """What could not be written would fail again, and aloud, when Python ends."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    return code


def _refuse(cause: str) -> int:
    line = " ".join(cause.split())
    if not line.isprintable():
        from conformance.report.text import printable  # its package is slow to import

        line = printable(line)
    if len(line) > _MAX_CAUSE_CHARACTERS:
        line = f"{line[: _MAX_CAUSE_CHARACTERS // 2]} ... {line[-_MAX_CAUSE_CHARACTERS // 2 :]}"
    print("conformance:", line, file=sys.stderr)
    return _REFUSED
