"""How TensorRT's Caffe weight factory finds blobs. `model` holds the bytes of a .caffemodel."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Expected
from conformance.frameworks.float16.caffe_messages import RAW_TYPES, message, stored_values
from conformance.frameworks.float16.rounding import FLOAT32, WeightType, narrow, widen
from conformance.spec import Count, Draw
from conformance.spec.registry import op

Fields = Literal["layer", "layers", "both"]
Form = Literal["data", "double_data", "raw_float32", "raw_float16", "raw_float64"]
Contents = Literal["normal", "nan", "infinite"]

# Each layer's name and the sizes of its blobs. `twice` has a bias only the second time.
_LAYERS = [
    ("conv10", [4]),
    ("conv1", [18, 2]),
    ("relu1", []),
    ("twice", [5]),
    ("norm", [3, 3, 1, 3, 3]),
    ("twice", [7, 6]),
    ("empty", [0]),
]
_CONTENTS: dict[Contents, Callable[[Array], Array]] = {
    "normal": lambda values: values,
    "nan": lambda values: np.append(values[:-1], np.nan)[: values.size],
    "infinite": lambda values: np.append(values[:-1], -np.inf)[: values.size],
}


def _draw_model(
    draw: Draw, *, fields: Fields = "layer", forms: tuple[Form, ...] = ("data",), values: Contents = "normal"
) -> dict[str, Array]:
    def blob(size: int) -> dict[str, Any]:
        stored: dict[str, Any] = {}
        # Each form gets other values, which shows the one that was read.
        for form in forms:
            drawn = _CONTENTS[values](draw.normal([size]))
            if raw_type := form.partition("raw_")[2]:
                stored |= {"raw_data_type": RAW_TYPES[raw_type], "raw_data": drawn.astype(raw_type).tobytes()}
            else:
                stored[form] = drawn.tolist()
        return stored

    def layers(*more: tuple[str, list[int]]) -> list[dict[str, Any]]:
        return [{"name": name.encode(), "blobs": list(map(blob, sizes))} for name, sizes in [*_LAYERS, *more]]

    net = message(
        "Net",
        layer=layers() if fields != "layers" else [],
        layers=layers(("legacy", [9])) if fields != "layer" else [],
    )
    return {"model": np.frombuffer(net.SerializeToString(deterministic=True), np.uint8).copy()}


@op(draw=_draw_model, outputs=("count",))
def blob_count(model: Array, *, layer: str) -> Expected:
    """Only the first layer of that name counts, and the legacy field never does."""
    counts = (len(found.blobs) for found in _parsed(model).layer if found.name == layer.encode())
    return Expected.exactly(np.array(next(counts, 0), np.int64))


@op(draw=_draw_model, outputs=("weights", "ok"))
def find_weights(
    model: Array, *, layer: str, index: Count = 0, dtype: WeightType = "float32"
) -> tuple[Expected, Expected]:
    """`dtype` is the factory's type, which only null weights take: loading always gives float32."""
    net = _parsed(model)
    named = (found for found in net.layer or net.layers if found.name == layer.encode())
    blob = next((found.blobs[index] for found in named if index < len(found.blobs)), None)
    if blob is None:
        return null_weights(dtype=dtype), Expected.exactly(np.array(True))
    weights = stored_values(blob)
    if weights.dtype != FLOAT32.dtype:
        weights = narrow(weights, FLOAT32) if weights.dtype == np.float64 else widen(weights)
    ok = weights.size > 0 and not np.isnan(weights).any()
    return Expected.exactly(weights), Expected.exactly(np.array(ok))


@op(draw=lambda draw: {}, outputs=("weights",))
def null_weights(*, dtype: WeightType = "float32") -> Expected:
    return Expected.exactly(np.empty(0, dtype))


def _parsed(model: Array) -> Any:
    return message("Net").FromString(model.tobytes())
