from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from conformance.cli import options
from conformance.errors import InputError


def shrink(
    case: Annotated[str, Argument(help="The id of a case that the backend fails, or an .onnx file.")],
    backend: Annotated[
        str, Option("--backend", "-b", metavar="BACKEND", help="A built-in name or a Python file.")
    ],
    out: Annotated[
        Path | None,
        Option(
            help="The file for the script.  [default: standard output; shrunk.py for an .onnx file]",
            dir_okay=False,
        ),
    ] = None,
    output: Annotated[
        str | None,
        Option(help="The output, or a network's layer or node, to keep failing.  [default: the first]"),
    ] = None,
    input: Annotated[Path | None, Option(metavar="X", help="For an .onnx file, as in `model`.")] = None,
    budget: Annotated[int, Option(min=0, help="The most runs of the backend to spend.")] = 500,
    seed: Annotated[int | None, Option(help="The seed of the run in which it failed.")] = None,
    cases: options.Suites = None,
    ops: options.Ops = None,
    profile: options.Profile = None,
    dialect: options.Dialect = None,
    library: options.Library = None,
    timeout: Annotated[
        float, Option(metavar="SECONDS", min=0.1, help="Seconds that the backend may take for one run.")
    ] = 30,
    force: options.Force = False,
) -> int:
    """Reduce a failure to a script of a few lines that shows it with the runtime alone."""
    import sys

    from conformance.bounds.profile import parse_profile
    from conformance.files import Overwriting, is_sealed, sealed, write_atomically
    from conformance.jobs.shrink.run import find_case, shrink_case
    from conformance.jobs.shrink.summary import shrink_summary
    from conformance.workers.backend import BackendSpec
    from conformance.workers.pool import WorkerSettings

    if case.lower().endswith(".onnx"):
        from conformance.jobs.onnx_model.plan import OnnxPlan
        from conformance.jobs.shrink.onnx_nodes.run import shrink_node

        if cases or ops or dialect or library:
            raise InputError("--cases, --ops, --dialect and --library are for a case, not an .onnx file")
        held_to = parse_profile(profile) if profile else None
        inputs = [input] if input else []
        plan = OnnxPlan(
            Path(case), inputs, seed or 0, [backend], profile=held_to, force=force, timeout=timeout
        )
        summary = shrink_node(plan, output, budget, out or Path("shrunk.py"))
        print(summary or f"{Path(backend).name} fails no such node of {case}, so there is nothing to shrink")
        return int(bool(summary))
    if input:
        raise InputError("--input is for an .onnx file; a case has its own")
    if out:
        Overwriting(force, [backend, library, *(cases or ()), *(ops or ())]).check(out, is_sealed)
    spec = BackendSpec(backend, library, dialect, parse_profile(profile) if profile else None)
    found = find_case(case, cases or [], seed)
    shrunk = shrink_case(found, spec, budget, WorkerSettings(timeout=timeout), output)
    if not shrunk:
        part = f"output {output} of " if output else ""
        print(f"{spec.name} passes {part}{found.id}, so there is nothing to shrink")
        return 0
    if out:
        write_atomically(out, sealed(shrunk.script.text))
    else:
        print(shrunk.script.text, end="")
    print(shrink_summary(shrunk, out), file=sys.stdout if out else sys.stderr)
    return 1
