"""`conformance export`: each case's tensors as files, and a manifest that says which outputs to write."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from conformance.arrays import Array
from conformance.backends.networks import stageable_ops, staged_network
from conformance.darknet.staging import stage
from conformance.errors import InputError
from conformance.exchange.manifest import (
    MANIFEST,
    DarknetFiles,
    ExportedCase,
    Manifest,
    Tensor,
    TypeName,
    read_manifest,
    write_manifest,
)
from conformance.generate.case import Case
from conformance.networks import NETWORK
from conformance.ops import Call
from conformance.stages import Progress, no_progress


def export_cases(folder: Path, cases: Sequence[Case], progress: Progress = no_progress) -> None:
    _make_room(folder)
    exported = []
    for number, case in enumerate(cases, start=1):
        exported.append(_export(folder, f"cases/{number:05}", case))
        progress("exporting", number, len(cases))
    write_manifest(folder, Manifest(1, exported))


def _make_room(folder: Path) -> None:
    """Only an earlier export is replaced, outputs and all: they would pass for answers to the new cases."""
    if (folder / MANIFEST).exists():
        read_manifest(folder)
    elif (folder / "cases").exists():
        raise InputError(f"{folder / 'cases'} exists and is not from an export; choose another folder")
    # An interrupted export is then recognised as one, and has nothing to check.
    write_manifest(folder, Manifest(1, []))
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
