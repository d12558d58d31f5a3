"""From a call as PyTorch takes it to an op and its arguments."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from conformance.arrays import out_of_framework
from conformance.bounds.profile import FORMATS
from conformance.errors import InputError
from conformance.frameworks.torch.tensors import numpy_type
from conformance.spec import OPS, Op
from conformance.wording import suggestion

PREFIX = "torch."
# darknet's ops that a user of PyTorch may take for its own.
COUNTERPARTS = {
    "activation": "torch.relu, torch.gelu and so on",
    "batchnorm": "torch.batch_norm",
    "connected": "torch.linear",
    "convolutional": "torch.conv2d",
    "deconvolutional": "torch.conv_transpose2d",
    "maxpool": "torch.max_pool2d",
    "softmax": "torch.softmax",
    "upsample": "torch.interpolate",
}
_SYNONYMS = {"log_sigmoid": "logsigmoid", "_threshold": "threshold", "mm": "matmul", "bmm": "matmul"}
# These take their tensors in another order than their namesakes in `torch.nn.functional`.
_OTHER_SIGNATURES = ("batch_norm", "instance_norm")


def op_name(function: Any) -> str:
    """The op that one of torch's functions, or one of the names `torch.NAME`, stands for."""
    if isinstance(function, str):
        name = function.replace("torch.nn.functional.", PREFIX)
        bare = name.removeprefix(PREFIX)
        return bare if name not in OPS and bare in OPS and OPS[bare].argument_order else name
    module = getattr(getattr(function, "__objclass__", function), "__module__", None) or ""
    if not inspect.isroutine(function) or module.partition(".")[0] != "torch":
        raise InputError(
            f"the first argument is the op's name or a function of torch.nn.functional, "
            f"not a {type(function).__name__}"
        )
    name = _SYNONYMS.get(function.__name__, function.__name__)
    if module == "torch" and name in _OTHER_SIGNATURES:
        raise InputError(
            f"give torch.nn.functional.{name} and its arguments; torch.{name} orders them otherwise"
        )
    if (found := op_name(PREFIX + name)) not in OPS:
        hint = suggestion(found, [one for one in OPS if one.startswith(PREFIX)])
        raise InputError(f"there is no reference for {found}{hint or '; `conformance list` names the ops'}")
    return found


def by_name(op: Op, inputs: Sequence[Any], keywords: Mapping[str, Any], actual: Any = None) -> dict[str, Any]:
    """The op's arguments. Those of torch that choose no formula are applied, or dropped."""
    if len(inputs) > len(op.argument_order):
        raise InputError(f"{op.signature}: too many positional arguments")
    named = dict(zip(op.argument_order, inputs, strict=False))
    if twice := named.keys() & keywords.keys():
        raise InputError(f"{op.signature}: `{min(twice)}` is given twice")
    named = {name: value for name, value in (named | dict(keywords)).items() if value is not None}
    if not isinstance(named.get("_stacklevel", 0), int):  # torch.softmax has its dtype there
        named["dtype"] = named["_stacklevel"]
    extras = {
        name: named.pop(name) for name in (*op.argument_order, "out") if name in named.keys() - op.parameters
    }
    first = op.inputs[0]
    if extras.get("inplace") and first in named and _is_same_memory(actual, named[first]):
        raise InputError(f"`{first}` was overwritten by the result; give a copy made before the call")
    if "dtype" in extras and first in named:
        named[first] = np.asarray(out_of_framework(named[first])).astype(_float_type(extras["dtype"]))
    if extras.keys() & {"size_average", "reduce"}:
        reduced = "mean" if extras.get("size_average", True) else "sum"
        named["reduction"] = reduced if extras.get("reduce", True) else "none"
    return named


def _is_same_memory(actual: Any, x: Any) -> bool:
    return actual is x or np.may_share_memory(out_of_framework(actual), out_of_framework(x))


def _float_type(dtype: Any) -> np.dtype[Any]:
    name = getattr(dtype, "__name__", None) or str(dtype).removeprefix(PREFIX)
    if name not in FORMATS:
        raise InputError(f"`dtype` = {dtype}: give one of {', '.join(FORMATS)}")
    return numpy_type(name)
