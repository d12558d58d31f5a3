"""The fixed tolerances that ports are usually held to, with their makers' defaults."""

from collections.abc import Callable, Mapping

import numpy as np

from conformance.arrays import Floats, Outputs
from conformance.bounds import Expected
from conformance.judge.measure import mismatch

# From the expected value's size and its type to the error allowed.
Tolerance = Callable[[Floats, str], Floats]
_TORCH = {"float16": (1e-3, 1e-5), "bfloat16": (1.6e-2, 1e-5), "float64": (1e-7, 1e-7)}


def torch_tolerance(size: Floats, dtype: str) -> Floats:
    relative, absolute = _TORCH.get(dtype, (1.3e-6, 1e-5))
    return absolute + relative * size


TOLERANCES: Mapping[str, Tolerance] = {
    "torch": torch_tolerance,
    "ONNX": lambda size, _: 1e-7 + 1e-3 * size,
    "Polygraphy": lambda size, _: np.maximum(1e-5, 1e-5 * size),
}


def is_close(outputs: Outputs, expected: Mapping[str, Expected], tolerance: Tolerance) -> bool:
    """To their credit, NaN equals NaN and unspecified elements are left out."""
    for name, one in expected.items():
        if name not in outputs or mismatch(outputs[name], one):
            return False
        with np.errstate(all="ignore"):
            got, value = outputs[name].astype(np.float64), one.rounded().astype(np.float64)
            is_near = np.isfinite(value) & (np.abs(got - value) <= tolerance(np.abs(value), one.dtype.name))
        if not (is_near | (got == value) | (np.isnan(got) & np.isnan(value)) | np.isinf(one.bound)).all():
            return False
    return True
