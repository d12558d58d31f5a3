"""`conformance half`: what 16-bit floats do to a whole model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from conformance.cli import options


def half(
    model: Annotated[Path, Argument(metavar="MODEL", help="A darknet .cfg file, or an .onnx file.")],
    weights: Annotated[Path | None, Argument(metavar="[WEIGHTS]", help="A cfg's .weights file.")] = None,
    input: Annotated[
        list[Path] | None,
        Option(
            metavar="X", help="An image, a .npy, an .npz keyed by input name, or a folder. May be repeated."
        ),
    ] = None,
    dialect: options.Dialect = None,
    profile: Annotated[
        str, Option(help="float16, float16-sums or bfloat16; add +ftz if subnormals are flushed.")
    ] = "float16",
    out: Annotated[
        Path, Option(metavar="DIR", help="The folder for half.html and half.csv.", file_okay=False)
    ] = options.DEFAULT_OUT,
    force: options.Force = False,
    json: options.Json = False,
) -> int:
    """Say whether a model survives float16, and if not, which layers must stay in float32."""
    from conformance.files import Overwriting
    from conformance.jobs.half.answer import Answer
    from conformance.jobs.half.page import write_half
    from conformance.jobs.half.run import half_profile, read_subject, study
    from conformance.jobs.half.summary import half_text, headline, pastes
    from conformance.judge.results import EXIT_CODES
    from conformance.report.folder import HALF_FILES, clear_reports
    from conformance.report.progress_bar import progress
    from conformance.report.text import printable

    arithmetic, subject = half_profile(profile), read_subject(model, weights, input or (), dialect)
    clear_reports(out, Overwriting(force, [model, weights, *(input or ())]), HALF_FILES)
    with progress() as advance:
        answer = Answer(study(subject, arithmetic, advance))
    write_half(answer, out)
    if json:
        print(answer.to_json(headline(answer), pastes(answer)))
    else:
        print(printable(f"page: {out / 'half.html'}"), half_text(answer), sep="\n")
    return EXIT_CODES[answer.verdict]
