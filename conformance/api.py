"""The checks that users call from their own tests."""

import inspect
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from conformance.arrays import Array, Outputs, out_of_framework
from conformance.bounds import FLOAT32, Expected, Profile
from conformance.bounds import Bounded as Bounded
from conformance.bounds.profile import PROFILES, parse_profile
from conformance.dialects import DEFAULT_DIALECT, DialectName
from conformance.documents import converted
from conformance.errors import ConformanceWarning, InputError
from conformance.judge.judge import judge
from conformance.judge.results import Row
from conformance.spec import Call, Nchw, Outcome, Port
from conformance.spec.registry import op as op
from conformance.spec.registry import op_named


def assert_conforms(
    op: str, actual: Any, /, *inputs: Any, profile: str | None = None, strict: bool = False, **params: Any
) -> None:
    """Raise AssertionError unless `actual` is a right result of `op(*inputs, **params)`.

    Tensors are NumPy, torch or CuPy arrays; for an op with several outputs `actual` is a tuple or a dict.
    `profile` names the arithmetic, by default that of the first input's type. It also raises if the check
    is inconclusive. Low precision within the bound gives a `ConformanceWarning`, or under `strict` a failure.
    """
    __tracebackhide__ = True
    call = _call(op, inputs, params)
    arithmetic = (parse_profile(profile) if profile else _profile_of(call)).without_overflow()
    try:
        named = call.named(actual)
    except TypeError as error:
        raise InputError(f"`actual` does not fit {op}: it {error}") from error
    outputs = {name: _to_numpy(output) for name, output in named.items()}
    with _explaining_misfit(call):
        judged = list(
            judge(call.name, call, Port("actual", profile=arithmetic), Outcome("ran", outputs), strict=strict)
        )
    if failed := [row for row, _ in judged if row.is_failure]:
        raise AssertionError("\n".join(_explained(call, arithmetic, outputs, failed)))
    for row, found in judged:
        if doubt := _doubt(row, found.expected if found else None):
            raise AssertionError(f"{op} `{row.output}` is inconclusive: {doubt}")
        if row.warning:
            warnings.warn(f"{op} `{row.output}`: {row.warning}", ConformanceWarning, stacklevel=2)
        if row.unspecified:
            message = f"{op} `{row.output}`: {row.unspecified} of {row.elements} elements are unspecified"
            warnings.warn(message, ConformanceWarning, stacklevel=2)


def _doubt(row: Row, expected: Expected | None) -> str:
    if expected is None:
        return row.diagnosis
    is_rightly_zero = row.status == "pass" and not row.unspecified and not expected.value.any()
    if row.decisive or is_rightly_zero:
        return ""
    if 2 * row.unspecified > row.elements:
        return (
            f"{row.unspecified:,} of its {row.elements:,} elements are unspecified, upstream or under "
            f"{expected.profile.name}. Check a call that the op's page defines, or give a tighter `profile`"
        )
    if row.status == "unspecified" and not row.vacuous:
        return f"{row.diagnosis}. Give a tighter `profile`, or smoother inputs"
    if not np.isfinite(expected.value).all():
        return "the right result is mostly NaN or infinite, which shows nothing. Check finite inputs"
    return (
        f"under {expected.profile.name} zeros would pass too. Give a tighter `profile`, or inputs of order 1"
    )


def reference(op: str, /, *inputs: Any, **params: Any) -> Any:
    """The reference's result, rounded to the inputs' type: an array, or a tuple for several outputs."""
    call = _call(op, inputs, params)
    with _explaining_misfit(call):
        outputs = tuple(expected.rounded() for expected in call.expect(_profile_of(call)).values())
    return outputs[0] if call.op.outputs and len(outputs) == 1 else outputs


def _call(name: str, inputs: tuple[Any, ...], params: Mapping[str, Any]) -> Call:
    if not isinstance(name, str):
        raise InputError(f"the first argument is the op's name, not a {type(name).__name__}")
    op = op_named(name)
    if missing := [key for key, tensor in zip(op.inputs, inputs, strict=False) if tensor is None]:
        raise InputError(f"{name} needs the tensor `{missing[0]}`, not None; give zeros where there is none")
    given = {key: value for key, value in params.items() if value is not None}
    dialect = _option("dialect", given.pop("dialect", DEFAULT_DIALECT), DialectName)
    try:
        bound = inspect.signature(op.reference).bind(*inputs, **given)
    except TypeError as error:
        raise InputError(f"{op.signature}: {error}") from error
    keywords = {
        key: _option(key, value, op.options[key].annotation) if key in op.options else _to_numpy(value)
        for key, value in bound.kwargs.items()
    }
    return Call(name, tuple(map(_to_numpy, bound.args)), keywords, dialect)


def _option(name: str, value: Any, kind: Any) -> Any:
    return converted(name, value.tolist() if isinstance(value, np.generic | np.ndarray) else value, kind)


def _to_numpy(tensor: Any) -> Array:
    return np.asarray(out_of_framework(tensor), np.float32 if type(tensor) is float else None)


def _profile_of(call: Call) -> Profile:
    return PROFILES.get(call.inputs[0].dtype.name, FLOAT32) if call.inputs else FLOAT32


@contextmanager
def _explaining_misfit(call: Call) -> Iterator[None]:
    if call.inputs and call.op.takes_bounded(call.op.inputs[0]) and call.inputs[0].dtype.kind == "i":
        raise InputError(f"{call.name} takes floating-point tensors, not {call.inputs[0].dtype}")
    try:
        yield
    except (ValueError, IndexError) as error:
        shapes = ", ".join(f"{name} {tensor.shape}" for name, tensor in call.tensors.items())
        drawn = call.op.draw_keywords.get("shape")
        lacks_axes = drawn and drawn.annotation == Nchw and call.inputs and call.inputs[0].ndim != 4
        cause = "it takes four axes, the batch first" if lacks_axes else error
        raise InputError(f"{call.name} cannot take {shapes}: {cause}") from error


def _explained(call: Call, profile: Profile, outputs: Outputs, failed: list[Row]) -> Iterator[str]:
    # These bring the catalogue, which a passing test can spare.
    from conformance.judge.causes.diagnose import Answer, diagnose
    from conformance.report.summary import detail_lines

    wrong = [row.output for row in failed if (row.wrong or row.status == "error") and not row.cause]
    # The suspects answer in the reference's type.
    types = {name: one.dtype for name, one in call.expect(profile).items()}
    retyped = {row.output: outputs[row.output].astype(types[row.output]) for row in failed if row.wrong}
    answer = Answer(call.name, lambda: call, {**outputs, **retyped}, wrong)
    found = diagnose([answer], profile)[0] if wrong else {}
    for row in failed:
        details = detail_lines(found[row.output].applied(row) if row.output in found else row)
        lines = [*details, *([row.warning] if row.wrong and row.warning else [])]
        yield "\n  ".join([f"{row.op}: `{row.output}` does not conform", *lines])
