"""A call as a model in ONNX's text format."""

from conformance.spec import Call

CASTS = {
    "to_float16": "float16",
    "from_float16": "float32",
    "float64_to_float16": "float16",
    "to_bfloat16": "bfloat16",
    "from_bfloat16": "float32",
}
# By NumPy's name: ONNX's name and number.
_TYPES = {
    "float32": ("float", 1),
    "float16": ("float16", 10),
    "float64": ("double", 11),
    "bfloat16": ("bfloat16", 16),
}
_MODES = {"bilinear": "linear", "nearest": "nearest", "bicubic": "cubic"}
_HEADER = '<ir_version: 10, opset_import: ["" : 22]>'


def model_text(call: Call) -> str:
    if call.keywords.get("rounding", "ieee") != "ieee":
        raise NotImplementedError("ONNX's Cast rounds to nearest even only")
    if call.name in CASTS:
        result, number = _TYPES[CASTS[call.name]]
        node = f"Cast<to = {number}>(x)"
    else:
        result, _ = _TYPES[call.inputs[0].dtype.name]
        node = f"GridSample{_sampling_attributes(call)}(input, grid)"
    inputs = ", ".join(f"{_TYPES[x.dtype.name][0]}[] {name}" for name, x in call.tensors.items())
    return f"{_HEADER}\ng ({inputs}) => ({result}[] y) {{\n  y = {node}\n}}"


def _sampling_attributes(call: Call) -> str:
    """What the case leaves out stays out, so that ONNX Runtime's defaults are the ones tested."""
    attributes = [
        f"{name} = {int(value)}" if isinstance(value, bool) else f'{name} = "{_MODES.get(value, value)}"'
        for name, value in call.given.items()
    ]
    return f"<{', '.join(attributes)}>" if attributes else ""
