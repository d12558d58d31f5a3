from typing import Annotated, Literal

from typer import Argument, Option

from conformance.cli import options


def list_(
    what: Annotated[
        Literal["ops", "cases", "backends"] | None,
        Argument(help="[default: ops, then backends]", show_default=False),
    ] = None,
    selection: options.Selection = None,
    cases: options.Suites = None,
    ops: options.Ops = None,
    markdown: Annotated[bool, Option("--markdown", help="Print the ops as a Markdown table.")] = False,
) -> int:
    """Show the ops with their signatures, the cases, or the backends."""
    from conformance.jobs.listing import backend_lines, op_lines, op_table
    from conformance.spec.generated import all_cases
    from conformance.spec.selection import select

    selected = select(all_cases(cases or ()), selection)
    listings = {
        "ops": op_lines(selected),
        "cases": (case.id for case in selected),
        "backends": backend_lines(),
    }
    parts = ("\n".join(listings[name]) for name in ([what] if what else ["ops", "backends"]))
    print(op_table() if markdown else "\n\nBackends:\n".join(parts))
    return 0
