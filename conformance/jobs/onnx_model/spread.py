"""How far apart correct runs of a whole model end up, measured on the runtime itself.

Each run has its weights and inputs moved by a few roundings, after which all its own roundings fall anew.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from conformance.arrays import Array, Floats, Outputs
from conformance.bounds import Expected, Profile
from conformance.bounds.profile import PEAK
from conformance.frameworks.onnx.model import Model, Weights
from conformance.frameworks.onnx.running import Runtime
from conformance.frameworks.onnx.structure import is_operator
from conformance.frameworks.onnx.tensors import PLAIN_TYPES, Extent, Stored
from conformance.graph.emulation import RMS_OF_TYPICAL, RUNS

_LEAST_NUDGE = 2.0**-19  # a fused kernel may also have other approximations, of several roundings each
_QUANTISED_NUDGE = 2.0**-9  # enough to move codes in every run, as a fused kernel does in some
_QUANTISERS = ("QuantizeLinear", "DynamicQuantizeLinear", "QLinearConv", "QLinearMatMul")
_FEW = 8  # a constant this small may be an exponent or a scale of sizes, which must stay as it is


def nudged_runs(runtime: Runtime, model: Model, inputs: Outputs, outputs: Sequence[str]) -> list[Outputs]:
    """None at all if the runtime does not complete one."""
    scales = {name for node in model.nodes if is_operator(node, *_QUANTISERS) for name in node.input[1:]}
    is_quantised = any(is_operator(node, *_QUANTISERS) for node in model.nodes)
    # A float32 input must move enough to round anew where the model casts it to 16 bits.
    computed = {PLAIN_TYPES.get(model.types[name]) for name in model.producers.keys() - model.static}
    units = (runtime.port.profile.for_type(one).multiplicand.unit for one in computed if one)
    least = max(_QUANTISED_NUDGE if is_quantised else _LEAST_NUDGE, 2 * max(units, default=0))
    nudged, runs = partial(_nudged, least, runtime.port.profile, np.random.default_rng(0)), []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory(prefix="conformance-") as folder:
            weights = dict(model.weights.stored)
            for index, (name, one) in enumerate(weights.items()):
                dtype = PLAIN_TYPES.get(one.proto.data_type)
                if dtype and dtype.kind == "f" and (one.size > _FEW or name in scales):
                    nudged(one.read()).tofile(file := Path(folder, str(index)))
                    weights[name] = Stored(one.proto, Extent(file, 0, one.size * dtype.itemsize))
            moved = {name: nudged(x) if x.dtype.kind == "f" else x for name, x in inputs.items()}
            outcome = runtime.part(replace(model, weights=Weights(weights)), outputs, moved, optimised=False)
        if outcome.status != "ran":
            return []
        runs.append(outcome.outputs)
    return runs


@np.errstate(all="ignore")
def _nudged(least: float, profile: Profile, random: np.random.Generator, tensor: Array) -> Array:
    """Whole numbers may be counts or a mask's, and stay."""
    size = max(least, 2 * profile.for_type(tensor.dtype).multiplicand.unit)
    factor = 1 + size * (2 * random.random(tensor.shape, np.float32) - 1)
    return np.where(tensor == np.rint(tensor), tensor, tensor * factor).astype(tensor.dtype)


@np.errstate(all="ignore")
def like_runs(central: Array, runs: Sequence[Array], profile: Profile, underflow: float) -> Expected | None:
    """What is as near to `central` as the runs are to each other, if they agree on the shape.

    No nudge moves a subnormal, so `underflow` is that of the narrowest type on the way.
    """
    if not (runs and central.size) or any(run.shape != central.shape for run in runs):
        return None
    value, variance = central.astype(np.float64), np.var(runs, axis=0, ddof=1, dtype=np.float64)
    if central.dtype.kind != "f":
        return Expected(value, np.where(variance > 0, np.inf, 0.0), central.dtype)
    profile, variance = profile.for_type(central.dtype), np.nan_to_num(variance, posinf=0.0)
    typical: Floats = np.sqrt(2 * np.maximum(variance, _pooled(variance))) / RMS_OF_TYPICAL
    typical = np.asarray(
        typical + np.nan_to_num(np.abs(value), posinf=0.0) * profile.storage.unit + underflow
    )
    return Expected(
        value, PEAK * typical, central.dtype, profile=profile, typical=lambda: typical, slack=True
    )


def _pooled(variance: Floats) -> Floats:
    """A few runs say little of one element. The calmest line through it keeps boxes apart from scores."""
    axes = [axis for axis, size in enumerate(variance.shape) if size > _FEW]
    lines = np.broadcast_arrays(*(variance.mean(axis, keepdims=True) for axis in axes or [None]))  # type: ignore[list-item]
    return np.min(lines, axis=0)
