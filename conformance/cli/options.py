"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from conformance.dialects import DialectName

Dialect = Annotated[DialectName | None, Option(help="Which darknet to follow. By default a cfg decides.")]
Library = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="The shared library for the `darknet` backend, in place of Debian's.",
        exists=True,
    ),
]
Profile = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The arithmetic to hold backends to, such as tf32 or float16+ftz, in place of their own.",
    ),
]
Jobs = Annotated[
    int | None,
    Option(
        "--jobs",
        "-j",
        metavar="N",
        min=1,
        max=256,
        help="Worker processes.  [default: the cores]",
    ),
]
Json = Annotated[bool, Option("--json", help="Print only JSON.")]
Strict = Annotated[bool, Option("--strict", help="Fail on warnings of precision.")]
ShowOutput = Annotated[bool, Option("--show-output", "-s", help="Let through what backends print.")]
References = Annotated[
    Path | None,
    Option(metavar="DIR", help="A folder of goldens, in place of the built-in one.", file_okay=False),
]
Selection = Annotated[
    str | None, Option("-k", metavar="EXPR", help="A case id, or parts of ids joined by and, or, not.")
]
Suites = Annotated[
    list[Path] | None, Option(metavar="PATH", help="A further suite, or a folder of them.", exists=True)
]


def _load(paths: list[Path] | None) -> list[Path] | None:
    if paths:
        from conformance.spec.registry import load_op_files

        load_op_files(paths)
    return paths


Ops = Annotated[
    list[Path] | None, Option(metavar="FILE", help="A file of your own ops.", exists=True, callback=_load)
]
Seed = Annotated[int | None, Option(metavar="N", help="Draw fresh data, which has no goldens.")]
Baselines = Annotated[
    list[Path] | None, Option(metavar="FILE", help="A file of known discrepancies.", exists=True)
]
WriteBaseline = Annotated[
    Path | None,
    Option(metavar="FILE", help="Add today's failures to this baseline, and accept them.", dir_okay=False),
]
NoSkips = Annotated[bool, Option("--no-skips", help="Fail if any case is skipped.")]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the reports.", file_okay=False)]
Force = Annotated[bool, Option("--force", help="Replace files that conformance did not write.")]
DEFAULT_OUT = Path("reports/latest")
