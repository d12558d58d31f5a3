"""A model's inputs: from the user's files, or drawn."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from conformance.arrays import Array
from conformance.errors import InputError
from conformance.frameworks.onnx.model import Model
from conformance.frameworks.onnx.structure import is_operator
from conformance.frameworks.onnx.tensors import MAX_ELEMENTS, dtype_of
from conformance.frameworks.onnx.types import is_float
from conformance.jobs.onnx_model.tensor_files import open_tensors
from conformance.wording import listed, quote, suggestion

Declared = list[int | str] | None  # a size, or the name of an axis that may have any

_SIDE, _CHANNELS, _LENGTH = 224, 3, 16  # of the axes that the file leaves open
_KEEPS_VALUES = (
    "Cast",
    "Reshape",
    "Squeeze",
    "Unsqueeze",
    "Flatten",
    "Identity",
    "Expand",
    "Slice",
    "Transpose",
)


def input_files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        files = sorted(one for one in path.glob("[!.]*") if one.is_file()) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path}: holds no file")
        yield from files


def read_inputs(path: Path, model: Model) -> dict[str, Array]:
    if path.suffix.lower() not in (".npy", ".npz"):
        return _image(path, model)
    with open_tensors(path) as tensors:
        if len(model.inputs) == len(tensors) == 1 and {*tensors} <= {"", "arr_0"}:
            return fitted(path, dict(zip(model.inputs, tensors.values(), strict=True)), model)
        needed = listed(list(map(quote, model.inputs)), 8) or "none"
        if "" in tensors:
            raise InputError(f"{path}: the model's inputs are {needed}; give an .npz with those keys")
        if unknown := [name for name in tensors if name not in model.inputs and name not in model.producers]:
            hint = suggestion(unknown[0], model.inputs) or f"; it has {needed}"
            raise InputError(f"{path}: the model has no input {quote(unknown[0])}{hint}")
        return fitted(path, tensors, model)


def fitted(path: Path, tensors: Mapping[str, Array], model: Model) -> dict[str, Array]:
    """The model's inputs among `tensors`, in its own types."""
    inputs = {}
    for name in model.inputs:
        if name not in tensors:
            raise InputError(f"{path}: it lacks the model's input {quote(name)}")
        given, dtype, declared = tensors[name], _type(model, name), _declared(model, name)
        given = given.reshape(()) if declared == [] and given.size == 1 else given
        if declared is not None and (
            len(declared) != given.ndim
            or any(
                isinstance(size, int) and size != own for size, own in zip(declared, given.shape, strict=True)
            )
        ):
            wanted = ", ".join(str(size) or "?" for size in declared)
            raise InputError(f"{path}: {quote(name)} has the shape {list(given.shape)}, not [{wanted}]")
        with np.errstate(all="ignore"):
            inputs[name] = given.astype(dtype)
            is_kept = (
                np.isfinite(inputs[name]) == np.isfinite(given) if is_float(dtype) else inputs[name] == given
            )
        if not is_kept.all():
            raise InputError(f"{path}: {quote(name)} holds {given.dtype} values that {dtype} does not have")
    return inputs


def _image(path: Path, model: Model) -> dict[str, Array]:
    from conformance.frameworks.darknet.images import stretched_image

    path.stat()
    shapes = [shape for shape in _shapes(model).values() if len(shape) == 4 and shape[0] == 1]
    if len(model.inputs) != 1 or not shapes or not {1, 3} & {shapes[0][1], shapes[0][3]}:
        raise InputError(f"{path}: the model does not take one image; give its inputs as an .npz or a .npy")
    (name,), (_, *sizes) = model.inputs, shapes[0]
    is_planar = sizes[0] in (1, 3)
    pixels = stretched_image(path, *(sizes if is_planar else (sizes[2], *sizes[:2])))
    pixels = pixels if is_float(_type(model, name)) else np.rint(pixels * 255)
    return fitted(path, {name: (pixels if is_planar else pixels.transpose(1, 2, 0))[None]}, model)


def drawn_inputs(model: Model, seed: int) -> dict[str, Array]:
    random = np.random.default_rng([abs(seed), seed < 0])
    return {name: _drawn(model, name, shape, random) for name, shape in _shapes(model).items()}


def _drawn(model: Model, name: str, shape: tuple[int, ...], random: np.random.Generator) -> Array:
    dtype = _type(model, name)
    if rows := None if is_float(dtype) else _rows_indexed(model, name):
        return np.asarray(random.integers(0, rows, shape), dtype)
    if "mask" in name.lower() and shape:  # with padding at the end, as a tokenizer gives it
        return np.broadcast_to(np.arange(shape[-1]) < shape[-1] - shape[-1] // 4, shape).astype(dtype)
    if is_float(dtype):
        return np.asarray(random.standard_normal(shape, np.float32), dtype)
    if dtype.kind == "b" or dtype.itemsize == 1:
        return np.asarray(random.integers(0, 2 if dtype.kind == "b" else 256, shape)).astype(dtype)
    return np.asarray(random.integers(1, 10, shape), dtype)


def _rows_indexed(model: Model, name: str) -> int:
    """The length of the shortest table that the input is an index into, or 0."""
    aliases, lengths, tables = {name}, [], {**model.weights.stored, **model.constants}
    for node in model.nodes:
        if is_operator(node, "Cast", "DequantizeLinear", "Identity") and tables.keys() & node.input[:1]:
            tables |= dict.fromkeys(node.output, tables[node.input[0]])
        elif is_operator(node, *_KEEPS_VALUES) and aliases.intersection(node.input[:1]):
            aliases.update(node.output)
        elif is_operator(node, "Gather") and aliases.intersection(node.input[1:]):
            table = tables.get(node.input[0])
            axis = next((one.i for one in node.attribute if one.name == "axis"), 0)
            lengths += table.proto.dims[axis:][:1] if table else []
    return min(lengths, default=0)


def _shapes(model: Model) -> dict[str, tuple[int, ...]]:
    """An open axis is taken for a batch, an image's channels or sides, or a sequence, by its place."""
    shapes, named = {}, dict[str, int]()
    for name in model.inputs:
        if (declared := _declared(model, name)) is None:
            raise InputError(f"{model.path}: it does not say what shape {quote(name)} has; give --input")
        usual = [_LENGTH] * len(declared)
        if len(declared) == 4:
            usual = [1, _SIDE, _SIDE, _CHANNELS] if declared[3] in (1, 3) else [1, _CHANNELS, _SIDE, _SIDE]
        elif len(declared) > 1:
            usual[0] = 1
        pairs = zip(declared, usual, strict=True)
        shapes[name] = tuple(
            size if isinstance(size, int) else named.setdefault(size, guess) if size else guess
            for size, guess in pairs
        )
        if math.prod(shapes[name]) > MAX_ELEMENTS:
            raise InputError(
                f"{model.path}: {quote(name)} would be past the limit of {MAX_ELEMENTS:,} elements"
            )
    return shapes


def _declared(model: Model, name: str) -> Declared:
    tensor = model.inputs[name].type.tensor_type
    sizes = [
        one.dim_value if one.HasField("dim_value") and one.dim_value >= 0 else str(one.dim_param)
        for one in tensor.shape.dim
    ]
    return sizes if tensor.HasField("shape") else None


def _type(model: Model, name: str) -> np.dtype[Any]:
    try:
        if (dtype := dtype_of(model.types[name])).kind not in "Oc":
            return dtype
    except ValueError:
        pass
    raise InputError(f"{model.path}: its input {quote(name)} is no tensor of real numbers")
