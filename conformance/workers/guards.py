"""Inputs as a backend gets them: private copies between guard zones, checked again after the call."""

from dataclasses import dataclass, replace

import numpy as np

from conformance.arrays import Array
from conformance.spec import Call

# All ones is NaN in every float type, so a read beyond either end poisons the result.
_GUARD_BYTE = 0xFF
_GUARD_BYTES = 4096


@dataclass(frozen=True)
class _Fenced:
    original: Array
    buffer: Array
    copy: Array

    @classmethod
    def of(cls, array: Array) -> "_Fenced":
        buffer = np.empty(array.nbytes + 2 * _GUARD_BYTES, np.uint8)
        buffer[:_GUARD_BYTES] = buffer[-_GUARD_BYTES:] = _GUARD_BYTE
        copy = np.ndarray(array.shape, array.dtype, buffer, _GUARD_BYTES)
        copy[...] = array
        return cls(array, buffer, copy)

    def damage(self) -> str:
        bits = f"u{self.original.itemsize}"
        kept = np.ndarray(self.original.shape, bits, self.buffer, _GUARD_BYTES)
        if not np.array_equal(kept, self.original.view(bits)):
            return "wrote into"
        if min(self.buffer[:_GUARD_BYTES].min(), self.buffer[-_GUARD_BYTES:].min()) != _GUARD_BYTE:
            return "wrote past the end of"
        return ""


@dataclass(frozen=True)
class GuardedCall:
    call: Call
    _tensors: dict[str, _Fenced]

    @classmethod
    def of(cls, call: Call) -> "GuardedCall":
        tensors = {name: _Fenced.of(tensor) for name, tensor in call.tensors.items()}
        inputs = tuple(fenced.copy for fenced in tensors.values())[: len(call.inputs)]
        given = {name: tensors[name].copy if name in tensors else value for name, value in call.given.items()}
        return cls(replace(call, inputs=inputs, given=given), tensors)

    def damage(self) -> str:
        """What the backend did to its inputs, or nothing."""
        for name, fenced in self._tensors.items():
            if damage := fenced.damage():
                return f"{damage} its input `{name}`"
        return ""
