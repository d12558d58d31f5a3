"""`conformance weights`: what float16 does to a weights file."""

from pathlib import Path
from typing import Annotated

import typer

from conformance.cli import options


def weights(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="A .safetensors, .onnx, .npz, .caffemodel, PyTorch or darknet file."
        ),
    ],
    cfg: Annotated[
        Path | None, typer.Option("--cfg", metavar="CFG", help="The cfg of darknet weights.")
    ] = None,
    dialect: options.Dialect = None,
    as_json: options.Json = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write weights.csv and weights.html.")
    ] = None,
    force: options.Force = False,
) -> int:
    """Audit a weights file alone for float16. `half` checks what the model computes too."""
    from conformance.jobs.audit.weights import audit_weights
    from conformance.judge.results import EXIT_CODES

    if out and path.is_file():
        from conformance.files import Overwriting
        from conformance.report.folder import AUDIT_FILES, clear_reports

        clear_reports(out, Overwriting(force, [path, cfg]), AUDIT_FILES)
    audit = audit_weights(path, cfg, dialect, with_octaves=out is not None)
    if out:
        from conformance.jobs.audit.page import write_audit

        write_audit(audit, out)
    if as_json:
        print(audit.to_json())
    else:
        from conformance.jobs.audit.summary import audit_text

        print(audit_text(audit))
    return EXIT_CODES[audit.verdict]
