"""A large call as several small ones, so that checking it takes little more memory than its tensors do."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from conformance.arrays import Outputs
from conformance.frameworks.torch.ops.activations import ELEMENTWISE
from conformance.frameworks.torch.ops.attention import softmax_axis
from conformance.spec import Call

Part = tuple[str, Call, Outputs]  # its index as Python writes it, its call, and its share of the outputs

PART_ELEMENTS = 1 << 20


def _leading(count: int) -> Callable[[Call], range]:
    return lambda call: range(call.inputs[0].ndim - count)


def _beside_dim(call: Call) -> list[int]:
    shape = call.inputs[0].shape
    return [axis for axis in range(len(shape)) if axis != softmax_axis(shape, call.keywords["dim"])]


def _rows(call: Call) -> range:
    return _leading(len(call.keywords["normalized_shape"]))(call)


# The axes along which a slice of the first tensor gives the same slice of the result.
_FREE_AXES: dict[str, Callable[[Call], range | list[int]]] = {
    **dict.fromkeys(ELEMENTWISE, _leading(0)),
    **{f"conv{rank}d": _leading(rank + 1) for rank in (1, 2, 3)},
    "conv_transpose2d": _leading(3),
    "pixel_shuffle": _leading(3),
    "linear": lambda call: _leading(1)(call) if getattr(call.keywords["bias"], "ndim", 1) < 2 else [],
    "matmul": lambda call: _leading(1)(call) if call.inputs[1].ndim <= 2 else [],
    **dict.fromkeys(["max_pool2d", "avg_pool2d", "adaptive_avg_pool2d"], _leading(2)),
    "interpolate": lambda _: [0, 1],
    "pad": lambda call: _leading(len(call.keywords["pad"]) // 2)(call),
    **dict.fromkeys(["layer_norm", "rms_norm"], _rows),
    **dict.fromkeys(["group_norm", "instance_norm", "prelu"], lambda _: [0]),
    "batch_norm": lambda call: [] if call.keywords["training"] else [0],
    **dict.fromkeys(["softmax", "log_softmax", "glu"], _beside_dim),
}


def parts_of(call: Call, outputs: Outputs) -> Iterator[Part]:
    """There are none if the call is small, or if each output depends on all of the input."""
    free_axes = _FREE_AXES.get(call.name.removeprefix("torch.")) if call.op.follows_type else None
    if not free_axes or "output" not in outputs:
        return
    x, *others = call.inputs
    size = max(x.size, outputs["output"].size)
    # Each part takes the other tensors in again, so it should not be much smaller than they are.
    count = size // max([PART_ELEMENTS, *(one.size // 4 for one in others)])
    if count < 2 or not (axes := [axis for axis in free_axes(call) if axis < x.ndim]):
        return
    axis = next((axis for axis in axes if x.shape[axis] >= count), max(axes, key=x.shape.__getitem__))
    length = x.shape[axis]
    if length < 2 or any(one.shape[axis : axis + 1] != (length,) for one in outputs.values()):
        return
    step = -(-length // count)
    for start in range(0, length, step):
        index = (*[slice(None)] * axis, slice(start, start + step))
        shares = {name: output[index] for name, output in outputs.items()}
        yield f"[{':, ' * axis}{start}:{start + step}]", replace(call, inputs=(x[index], *others)), shares
