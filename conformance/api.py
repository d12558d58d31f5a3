"""The checks that users call from their own tests."""

import inspect
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.arrays import Array, Outputs, out_of_framework
from conformance.bounds import FLOAT32, Expected, Profile
from conformance.bounds import Bounded as Bounded
from conformance.bounds.profile import FORMATS, PROFILES, parse_profile
from conformance.dialects import DEFAULT_DIALECT, DialectName
from conformance.documents import converted
from conformance.errors import ConformanceWarning, InputError
from conformance.frameworks.torch.arguments import COUNTERPARTS, by_name, op_name
from conformance.frameworks.torch.parts import parts_of
from conformance.graph.expectations import Expectation
from conformance.judge.compare import Heading, verdict
from conformance.judge.grade import is_noise
from conformance.judge.judge import judge
from conformance.judge.results import Row
from conformance.spec import Call, Nchw, Op, Outcome, Port
from conformance.spec.registry import op as op
from conformance.spec.registry import op_named

_ALL_BUT_EXACT = 2.0**-13
_MOST_JUDGED_WHOLE = 1 << 24  # elements
_OF_ASSERT_CLOSE = {"rtol", "atol", "equal_nan", "check_dtype", "check_device", "check_stride", "msg"}
_Judged = list[tuple[Row, Expectation | None]]


def assert_conforms(
    op: Any, actual: Any, /, *inputs: Any, profile: str | None = None, strict: bool = False, **params: Any
) -> None:
    """Raise AssertionError unless `actual` is a right result of `op(*inputs, **params)`.

    `op` is an op's name, or a function of `torch.nn.functional`. Tensors are NumPy, torch or CuPy arrays;
    for an op with several outputs `actual` is a tuple or a dict. `profile` names the arithmetic, by default
    that of the tensors' types. It also raises if the check is inconclusive. Low precision within the bound
    gives a `ConformanceWarning`, or under `strict` a failure.
    """
    __tracebackhide__ = True
    call = _call(op, inputs, params, actual)
    try:
        named = call.named(actual)
    except TypeError as error:
        raise InputError(f"`actual` does not fit {call.name}: it {error}") from error
    outputs = {name: _to_numpy(output, call.dtype) for name, output in named.items()}
    with _explaining_misfit(call):
        remarks = _checked_in_parts(call, outputs, profile, strict)
        remarks = _checked(call, outputs, profile, strict) if remarks is None else remarks
    for remark in remarks:
        warnings.warn(remark, ConformanceWarning, stacklevel=2)


def _checked_in_parts(call: Call, outputs: Outputs, profile: str | None, strict: bool) -> list[str] | None:
    """None where the whole must be judged: it has no parts, or one fails and the whole can say more."""
    __tracebackhide__ = True
    remarks = None
    for index, part, shares in parts_of(call, outputs):
        try:
            found = _checked(part, shares, profile, strict)
        except AssertionError as error:
            if max(call.inputs[0].size, outputs["output"].size) <= _MOST_JUDGED_WHOLE:
                return None
            raise AssertionError(
                f"{error}\n  in the part {index}, from whose start positions count"
            ) from None
        remarks = remarks or [f"{remark} (in the part {index})" for remark in found]
    return remarks


def _checked(call: Call, outputs: Outputs, profile: str | None, strict: bool) -> list[str]:
    """The warnings, if it conforms."""
    __tracebackhide__ = True
    arithmetic = (parse_profile(profile) if profile else _profile_of(call)).without_overflow()
    if call.op.follows_type and not profile and _has_more_digits(call, outputs):
        arithmetic, judged = _judged_as_wider(call, arithmetic, outputs, strict)
    else:
        judged = _judged(call, arithmetic, outputs, strict)
    if failed := [row for row, _ in judged if row.is_failure]:
        raise AssertionError("\n".join(_explained(call, arithmetic, outputs, failed)))
    remarks = []
    for row, found in judged:
        name, doubt = f"{call.name} `{row.output}`", _doubt(row, found.expected if found else None)
        if doubt and not (call.op.follows_type and found and _is_all_but_exact(row, found, call)):
            raise AssertionError(f"{name} is inconclusive: {doubt}")
        if row.warning:
            remarks.append(f"{name}: {row.warning}")
        if row.unspecified:
            remarks.append(f"{name}: {row.unspecified} of {row.elements} elements are unspecified")
    return remarks


def _judged(call: Call, profile: Profile, outputs: Outputs, strict: bool) -> _Judged:
    return list(
        judge(call.name, call, Port("actual", profile=profile), Outcome("ran", outputs), strict=strict)
    )


def _has_more_digits(call: Call, outputs: Outputs) -> bool:
    """Than its 16-bit input's type holds. A 16-bit result that was merely cast afterwards has not."""
    if call.dtype.itemsize != 2 or "output" not in outputs or outputs["output"].dtype.kind != "f":
        return False
    with np.errstate(all="ignore"):
        output = outputs["output"]
        return output.itemsize > 2 and not np.array_equal(output, output.astype(call.dtype), equal_nan=True)


def _judged_as_wider(call: Call, narrow: Profile, outputs: Outputs, strict: bool) -> tuple[Profile, _Judged]:
    """It is held to its digits, unless its errors are those of a 16-bit step on the way."""
    wide = PROFILES[f"{narrow.name}-operands"].without_overflow()
    judged = _judged(call, wide, outputs, strict)
    wrong = [found for row, found in judged if row.wrong and found]
    if strict or not any(is_noise(outputs[one.output], one.expected) for one in wrong if one.expected):
        return wide, judged
    remark = f"its type is {outputs['output'].dtype}, but its precision that of {narrow.name}"
    judged = _judged(call, narrow, outputs, strict)
    return narrow, [(row if row.wrong else replace(row, warning=remark), found) for row, found in judged]


def _is_all_but_exact(row: Row, found: Expectation, call: Call) -> bool:
    """A bound too wide to show anything is not needed for a result that is right to its last digits."""
    if found.actual is None or found.expected is None or 2 * row.unspecified > row.elements:
        return False
    if not found.actual.any() and not found.expected.rounded().any():  # too small for the type
        return True
    value, form = found.expected.value, FORMATS[call.dtype.name]
    size = np.where(np.isfinite(value), np.abs(value), 0.0)
    tight = max(2 * form.unit, _ALL_BUT_EXACT) * (size + size.mean()) + form.min_subnormal
    bound = np.where(np.isinf(found.expected.bound), np.inf, np.minimum(found.expected.bound, tight))
    expected = replace(found.expected, bound=bound, typical=None, magnitude=None)
    return verdict(Heading(row.case, row.op, row.backend), found.actual, expected).decisive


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


def reference(op: Any, /, *inputs: Any, **params: Any) -> Any:
    """The reference's result, rounded to the inputs' type: an array, or a tuple for several outputs."""
    call = _call(op, inputs, params)
    with _explaining_misfit(call):
        outputs = tuple(expected.rounded() for expected in call.expect(_profile_of(call)).values())
    return outputs[0] if call.op.outputs and len(outputs) == 1 else outputs


def _call(name: Any, inputs: tuple[Any, ...], params: Mapping[str, Any], actual: Any = None) -> Call:
    op = op_named(op_name(name))
    try:
        return _bound(op, inputs, params, actual)
    except InputError as error:
        if op.name not in COUNTERPARTS:
            raise
        raise InputError(f"{error}. This op is darknet's; PyTorch's is {COUNTERPARTS[op.name]}") from error


def _bound(op: Op, inputs: tuple[Any, ...], params: Mapping[str, Any], actual: Any) -> Call:
    if unused := (params.keys() & _OF_ASSERT_CLOSE) - op.parameters.keys():
        raise InputError(
            f"leave `{min(unused)}` out: the tolerance is derived, and `profile` names the arithmetic"
        )
    if op.argument_order:
        params = by_name(op, inputs, params, actual)
        inputs = tuple(params.pop(key, None) for key in op.inputs)
    if missing := [key for key, tensor in zip(op.inputs, inputs, strict=False) if tensor is None]:
        advice = "" if op.argument_order else ", not None; give zeros where there is none"
        raise InputError(f"{op.name} needs the tensor `{missing[0]}`{advice}")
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
    return Call(op.name, tuple(map(_to_numpy, bound.args)), keywords, dialect)


def _option(name: str, value: Any, kind: Any) -> Any:
    return converted(name, _plain(value), kind)


def _plain(value: Any) -> Any:
    """With Python's own numbers and lists, for those of NumPy and torch."""
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    return value.tolist() if hasattr(value, "tolist") else value


def _to_numpy(tensor: Any, like: Any = np.float32) -> Array:
    """A Python float is taken for a float32, unless it goes with float64."""
    is_single = type(tensor) is float and like != np.float64
    return np.asarray(out_of_framework(tensor), np.float32 if is_single else None)


def _profile_of(call: Call) -> Profile:
    return PROFILES.get(call.inputs[0].dtype.name, FLOAT32) if call.inputs else FLOAT32


@contextmanager
def _explaining_misfit(call: Call) -> Iterator[None]:
    refused = "iubcOUS" if call.op.follows_type else "i"
    for name, tensor in list(call.tensors.items())[: None if call.op.follows_type else 1]:
        parameter = name if name in call.op.parameters else call.op.inputs[0]
        if call.op.takes_bounded(parameter) and tensor.dtype.kind in refused:
            raise InputError(f"{call.name} takes floating-point tensors, not {tensor.dtype}")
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
        given = outputs[row.output].dtype if row.output in outputs else call.dtype
        if row.status == "error" and given.name in PROFILES and given.itemsize < profile.storage.bits / 8:
            lines.append(f'if it is meant to compute in that type, as under autocast, give profile="{given}"')
        yield "\n  ".join([f"{row.op}: `{row.output}` does not conform", *lines])
