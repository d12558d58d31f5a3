"""`conformance export`: each case's tensors as files, and a manifest that says which outputs to write."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from conformance.arrays import Array
from conformance.files import UNFORCED, Overwriting, holds
from conformance.frameworks.darknet.ops.network import NETWORK
from conformance.frameworks.darknet.run_network import stageable_ops, staged_network
from conformance.frameworks.darknet.staging.layer_keys import TREE_FILE
from conformance.frameworks.darknet.staging.stage import stage
from conformance.jobs.exchange.judged import JUDGED, JUDGED_MARK
from conformance.jobs.exchange.manifest import (
    MANIFEST,
    DarknetFiles,
    ExportedCase,
    Manifest,
    Tensor,
    TypeName,
    read_manifest,
    write_manifest,
)
from conformance.progress import Progress, no_progress
from conformance.spec import Call, Case

_OUR_NAMES = re.compile(rf"cases/\d{{5,}}/(case\.(cfg|weights)|{re.escape(TREE_FILE)}|skip\.txt|[\w.]+\.bin)")


def export_cases(
    folder: Path, cases: Sequence[Case], overwriting: Overwriting = UNFORCED, progress: Progress = no_progress
) -> None:
    _make_room(folder, overwriting)
    exported = []
    for number, case in enumerate(cases, start=1):
        exported.append(_export(folder, f"cases/{number:05}", case))
        progress("exporting", number, len(cases))
    write_manifest(folder, Manifest(1, exported))


def _make_room(folder: Path, overwriting: Overwriting) -> None:
    """An earlier export is replaced, outputs and all: they would pass for answers to the new cases."""
    overwriting.check(folder / MANIFEST, holds(b'"cases"'))
    earlier = read_manifest(folder).cases if (folder / MANIFEST).exists() and not overwriting.force else None
    listed = {folder / file for case in earlier or () for file in case.files}

    def is_ours(path: Path) -> bool:
        is_left_over = earlier == [] and _OUR_NAMES.fullmatch(path.relative_to(folder).as_posix())
        return path in listed or bool(is_left_over)

    present = [path for path in (folder / "cases").rglob("*") if not path.is_dir()]
    for path in present:
        overwriting.check(path, is_ours)
    overwriting.check(folder / JUDGED, holds(JUDGED_MARK))
    # An interrupted export is then recognised as one, and has nothing to check.
    write_manifest(folder, Manifest(1, []))
    (folder / JUDGED).unlink(missing_ok=True)
    if (folder / "cases").exists():
        shutil.rmtree(folder / "cases")


def _export(folder: Path, place: str, case: Case) -> ExportedCase:
    (folder / place).mkdir(parents=True)
    call = case.call()
    options = {name: call.keywords[name] for name in call.op.options if name != "dialect"}
    return ExportedCase(
        id=case.id,
        op=case.op,
        dialect=call.dialect,
        options=options,
        left_out=tuple(name for name in options if name not in call.given),
        inputs=tuple(_written(folder, f"{place}/{name}.bin", name, x) for name, x in call.tensors.items()),
        outputs=tuple(
            _described(f"{place}/out.{name}.bin", name, expected.dtype, expected.value.shape)
            for name, expected in call.expect().items()
        ),
        skip_file=f"{place}/skip.txt",
        digest=call.digest(),
        built_for=call.built_for,
        darknet=_darknet_files(folder, place, call),
    )


def _darknet_files(folder: Path, place: str, call: Call) -> DarknetFiles | None:
    if call.name not in stageable_ops() or call.keywords.get("train"):
        return None
    try:
        staged = staged_network(call) if call.name == NETWORK else stage(call)
    except NotImplementedError:
        return None
    cfg, weights = staged.write(folder / place)
    x = _written(folder, f"{place}/case.input.bin", "input", staged.x)
    return DarknetFiles(f"{place}/{cfg.name}", f"{place}/{weights.name}", x)


def _written(folder: Path, file: str, name: str, array: Array) -> Tensor:
    (folder / file).write_bytes(array.tobytes())
    return _described(file, name, array.dtype, array.shape)


def _described(file: str, name: str, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Tensor:
    return Tensor(name, file, cast(TypeName, dtype.name), shape)
