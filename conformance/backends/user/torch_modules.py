"""Running a torch module, and keeping every tensor that it makes on the way."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from conformance.arrays import Array, out_of_framework
from conformance.graph.capture import QUANTISED, Capture, Recorder


def capture_module(module: torch.nn.Module, x: Array, recorder: Recorder) -> Capture:
    module.eval()
    like = next(
        (one for one in (*module.parameters(), *module.buffers()) if one.is_floating_point()), torch.zeros(0)
    )
    watcher = _Watcher(recorder)
    with torch.no_grad():
        shipped = dict(_outputs(module(torch.tensor(x).to(like))))
        with ExitStack() as hooks:
            for name, part in module.named_modules():
                if not isinstance(part, torch.jit.ScriptModule):
                    hooks.enter_context(part.register_forward_pre_hook(watcher.entering(name)))
                    hooks.enter_context(part.register_forward_hook(watcher.leaving))
            given = torch.tensor(x).to(like)
            with watcher:
                returned = module(given)
    outputs = dict(_outputs(returned))
    if not outputs:
        raise TypeError(f"the module returned a {type(returned).__name__}, with no tensor in it")
    for name, output in outputs.items():
        recorder.add(name, output)
    narrow = [name for name in (QUANTISED, "bfloat16", "float16") if name in watcher.types]
    return recorder.capture(outputs, shipped, (*narrow, "float32")[0])


def _outputs(returned: Any, name: str = "output") -> Iterator[tuple[str, Array]]:
    if isinstance(returned, torch.Tensor):
        yield name, _array(returned).copy()
    elif isinstance(returned, Mapping | list | tuple):
        for key, part in returned.items() if isinstance(returned, Mapping) else enumerate(returned):
            yield from _outputs(part, f"{name}[{key!r}]")


def _array(tensor: torch.Tensor) -> Array:
    tensor = tensor.dequantize() if tensor.is_quantized else tensor
    return out_of_framework(tensor.float() if tensor.dtype == torch.bfloat16 else tensor)


class _Watcher(TorchDispatchMode):
    """Sees operators, since a route or a shortcut is seldom a module, and copies as it goes."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.recorder, self.path, self.counts = recorder, [""], Counter[str]()
        self.types: set[str] = set()
        self.patched: set[int] = set()  # storages of which a part was written

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # the wrapper that would do so imports the compiler, which takes seconds

    def entering(self, name: str) -> Callable[..., None]:
        return lambda *_: self.path.append(name)

    def leaving(self, *_: object) -> None:
        self.path.pop()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for tensor in _images(args) if self.patched and not func.is_view else ():
            if _is_whole(tensor) and _storage(tensor) in self.patched:
                self.patched.remove(_storage(tensor))
                self._keep("assembled", tensor)
        returned = func(*args, **(kwargs or {}))
        for tensor in _images(returned):
            self._keep(func.overloadpacket.__name__, tensor)
            if func._schema.is_mutable and not _is_whole(tensor):
                self.patched.add(_storage(tensor))
        return returned

    def _keep(self, operator: str, tensor: torch.Tensor) -> None:
        name = f"{self.path[-1]}/{operator}".removeprefix("/")
        self.counts[name] += 1
        self.types.add(
            QUANTISED
            if tensor.is_quantized or "quantize" in operator
            else str(tensor.dtype).removeprefix("torch.")
        )
        self.recorder.add(name + f"#{self.counts[name]}" * (self.counts[name] > 1), _array(tensor))


def _images(tree: Any) -> list[torch.Tensor]:
    tensors = (one for one in tree_leaves(tree) if isinstance(one, torch.Tensor))
    return [
        one
        for one in tensors
        if one.ndim > 1 and one.layout == torch.strided and (one.is_floating_point() or one.is_quantized)
    ]


def _storage(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _is_whole(tensor: torch.Tensor) -> bool:
    return tensor.numel() * tensor.element_size() >= tensor.untyped_storage().nbytes()
