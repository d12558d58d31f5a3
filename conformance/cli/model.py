import re
from functools import partial
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from conformance.cli import options
from conformance.errors import InputError

if TYPE_CHECKING:
    from conformance.judge.results import Results


def model(
    cfg: Annotated[Path, Argument(metavar="MODEL", help="A darknet .cfg file, or an .onnx file.")],
    weights: Annotated[
        Path | None, Argument(metavar="[WEIGHTS]", help="Its .weights file.  [default: seeded random]")
    ] = None,
    input: Annotated[
        list[Path] | None,
        Option(
            metavar="X",
            help="An image, a folder of them, or a float32 .npy with the batch first. May be repeated.  "
            "[default: seeded random]",
        ),
    ] = None,
    dialect: options.Dialect = None,
    backend: Annotated[
        list[str] | None,
        Option("--backend", "-b", metavar="BACKEND", help="A built-in name or a Python file."),
    ] = None,
    against: Annotated[
        list[Path] | None,
        Option(
            metavar="PORT",
            help="An .onnx file, an ncnn .param, an .npz, or a .npy or raw float32 file or a folder of them.",
            exists=True,
        ),
    ] = None,
    save: Annotated[
        Path | None,
        Option(metavar="OUT.npz", help="Write the reference's outputs as a dump.", dir_okay=False),
    ] = None,
    save_inputs: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write model.cfg, model.weights and input.npy as used.", file_okay=False),
    ] = None,
    layers: Annotated[
        str | None,
        Option(
            metavar="LIST",
            help="Claim only these layers, such as 0-120,129; of an .onnx file, node names or patterns.",
        ),
    ] = None,
    min_agreement: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="The share of detections that must match, such as 0.95. A quantised model needs it.",
        ),
    ] = None,
    out: options.Out = options.DEFAULT_OUT,
    size: Annotated[
        str | None,
        Option(metavar="WxH", help="The input's size, such as 416 or 640x480, in place of the cfg's."),
    ] = None,
    seed: Annotated[int, Option(help="For the weights and the input that are not given.")] = 0,
    library: options.Library = None,
    fold_batchnorm: Annotated[
        bool, Option("--fold-batchnorm", help="Have the fork fold batch norm into its convolutions.")
    ] = False,
    profile: options.Profile = None,
    strict: options.Strict = False,
    no_skips: Annotated[bool, Option("--no-skips", help="Fail if any layer is skipped.")] = False,
    timeout: Annotated[
        float, Option(metavar="SECONDS", min=0.1, help="Seconds that a backend may take.")
    ] = 600,
    show_output: options.ShowOutput = False,
    force: options.Force = False,
    json: options.Json = False,
) -> int:
    """Check a darknet network or an ONNX graph layer by layer, and name the layers that are wrong."""
    if (is_onnx := cfg.suffix.lower() == ".onnx") and (backend or not (against or save or save_inputs)):
        from conformance.workers.lifetime import start_ahead

        start_ahead()

    from conformance.bounds.profile import parse_profile
    from conformance.cli.ending import started

    if is_onnx:
        from conformance.jobs.onnx_model.plan import OnnxPlan
        from conformance.jobs.onnx_model.run import run_onnx_model

        darknets: dict[str, object] = {
            "WEIGHTS": weights,
            "--dialect": dialect,
            "--size": size,
            "--library": library,
        }
        darknets |= {"--fold-batchnorm": fold_batchnorm, "--min-agreement": min_agreement}
        if given := [name for name, value in darknets.items() if value]:
            raise InputError(f"{given[0]} is for a darknet cfg, not an .onnx file")
        onnx_plan = OnnxPlan(
            model=cfg,
            inputs=input or (),
            seed=seed,
            backends=backend or (),
            dumps=against or (),
            profile=parse_profile(profile) if profile else None,
            layers=layers,
            force=force,
            strict=strict,
            no_skips=no_skips,
            save=save,
            save_inputs=save_inputs,
            timeout=timeout,
            show_output=show_output,
        )
        results = started(partial(run_onnx_model, onnx_plan), out, onnx_plan.overwriting())
        return _ending(results, [save, save_inputs], out, json)

    from conformance.jobs.model.plan import ModelPlan
    from conformance.jobs.model.run import run_model

    if min_agreement is not None and not 0 < min_agreement <= 1:
        raise InputError(f"--min-agreement {min_agreement:g}: give a share above 0 and up to 1, such as 0.95")
    plan = ModelPlan(
        cfg=cfg,
        weights=weights,
        input=input,
        min_agreement=min_agreement,
        layers=layers,
        force=force,
        dialect=dialect,
        size=None if size is None else _width_and_height(size),
        seed=seed,
        backends=backend or (),
        dumps=against or (),
        library=library,
        fold_batchnorm=fold_batchnorm,
        profile=parse_profile(profile) if profile else None,
        strict=strict,
        no_skips=no_skips,
        save=save,
        save_inputs=save_inputs,
        timeout=timeout,
        show_output=show_output,
    )
    results = started(partial(run_model, plan), out, plan.overwriting())
    return _ending(results, [save, save_inputs], out, json)


def _ending(results: "Results", written: list[Path | None], out: Path, json: bool) -> int:
    from conformance.cli.ending import report_and_exit_code

    if not results.rows:
        saved = [str(path) for path in written if path]
        lines = [*results.opening, *(f"saved {path}" for path in saved)]
        print(dumps({"opening": results.opening, "saved": saved}) if json else "\n".join(lines))
        return 0
    return report_and_exit_code(results, out, json)


def _width_and_height(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9][0-9]{0,8})(?:x([1-9][0-9]{0,8}))?", text)
    if not match:
        raise InputError(f"--size {text!r}: give a side, such as 416, or a width and height, such as 640x480")
    return int(match[1]), int(match[2] or match[1])
