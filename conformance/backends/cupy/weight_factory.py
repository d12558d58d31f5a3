import itertools

from conformance.backends.cupy.casts import from_float16, to_float16
from conformance.backends.cupy.runtime import DeviceArray, copy, empty, launch


def convert_weights(x: DeviceArray, *, dtype: str, rounding: str) -> tuple[DeviceArray, ...]:
    ok, first_failure = empty((), "bool"), empty((), "int64")
    if x.dtype == dtype:
        converted, checked = copy(x), None
    elif dtype == "float16":
        converted = checked = to_float16(x, rounding=rounding)
    else:
        converted, checked = from_float16(x), x
    launch("weight_factory.check_range", 1, checked, x.size if checked else 0, ok, first_failure)
    return converted, ok, first_failure


def default_weights(
    *, counts: tuple[int, ...], low: float, high: float, dtype: str, rounding: str
) -> list[DeviceArray]:
    weights = _as_type(_filled("default_sequence", sum(counts), low, high), dtype, rounding)
    return [
        weights[start:stop] for start, stop in itertools.pairwise(itertools.accumulate(counts, initial=0))
    ]


def uniform_weights(*, count: int, low: float, high: float, dtype: str, seed: int) -> DeviceArray:
    return _as_type(_filled("uniform", count, low, high, seed), dtype)


def normal_weights(*, count: int, mean: float, deviation: float, dtype: str, seed: int) -> DeviceArray:
    return _as_type(_filled("normal", count, mean, deviation, seed), dtype)


def _filled(kernel: str, count: int, *arguments: float) -> DeviceArray:
    weights = empty((count,))
    launch(f"weight_factory.{kernel}", count, weights, *arguments)
    return weights


def _as_type(weights: DeviceArray, dtype: str, rounding: str = "ieee") -> DeviceArray:
    return to_float16(weights, rounding=rounding) if dtype == "float16" else weights
