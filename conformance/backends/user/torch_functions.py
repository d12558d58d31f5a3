"""A file's `torch_NAME` functions, which are written as one writes a stand-in for torch's own."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from conformance.bounds.profile import FORMATS
from conformance.spec import Call, Op
from conformance.workers.backend import parameters_of


def with_torchs_names(op: Op, function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that follows torch's order under names of its own, as in `(x, w, b, stride)`."""
    parameters = parameters_of(function)
    plain = [one for one in parameters if one.kind is one.POSITIONAL_OR_KEYWORD]
    places = list(zip(op.argument_order, plain, strict=False))[len(op.inputs) :]
    own = {name: one.name for name, one in places if one.name != name}
    is_in_order = not {*own.values()} & {*op.argument_order} and not own.keys() & {
        one.name for one in parameters
    }
    # An option under another name may be another option, but a tensor's place is plain.
    is_clear = all(name not in op.options or one.default is one.empty for name, one in places if name in own)
    if not (op.follows_type and own and is_in_order and is_clear and own.keys() <= {*op.keywords}):
        return function

    def renamed(*tensors: Any, **keywords: Any) -> Any:
        return function(*tensors, **{own.get(name, name): value for name, value in keywords.items()})

    torchs = {given: name for name, given in own.items()}
    signature = inspect.Signature([one.replace(name=torchs.get(one.name, one.name)) for one in parameters])
    renamed.__signature__ = signature  # type: ignore[attr-defined]
    return renamed


def in_the_calls_type(call: Call, run: Callable[[], Any]) -> Any:
    """A wider result is rounded to the input's type, and a port that cannot take bfloat16 declines it."""
    try:
        outputs = call.named(run())
    except TypeError as error:
        if call.dtype.name == "bfloat16" and "bfloat16" in str(error).lower():
            raise NotImplementedError(
                "it cannot take or return NumPy arrays of ml_dtypes.bfloat16"
            ) from error
        raise

    def narrowed(output: Any) -> Any:
        if type(output) is float:
            output = np.asarray(output)
        is_array = isinstance(output, np.ndarray | np.generic)
        is_wider = is_array and output.dtype.name in FORMATS and output.itemsize > call.dtype.itemsize
        return output.astype(call.dtype) if is_wider else output

    with np.errstate(all="ignore"):
        return {name: narrowed(output) for name, output in outputs.items()}
