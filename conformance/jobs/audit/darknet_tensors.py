"""A darknet file's tensors as stored, and as runtimes convert them: with batch norm folded in."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from conformance.arrays import Array
from conformance.frameworks.darknet import Layer, Network
from conformance.frameworks.darknet.cfg.rules.weighted import STATISTICS
from conformance.frameworks.darknet.dialects import DIALECTS, Dialect
from conformance.frameworks.darknet.weights import iter_tensors
from conformance.jobs.audit.tensor import Place, Tensor


def darknet_tensors(path: Path, network: Network) -> Iterator[Tensor]:
    # A recurrent layer's tensors are named `sublayer.tensor`, and each sublayer has its own batch norm.
    units = itertools.groupby(
        iter_tensors(path, network), lambda record: (record[0].index, "".join(record[1].rpartition(".")[:2]))
    )
    for (index, prefix), records in units:
        stored = {}
        for _, name, values in records:
            stored[name.removeprefix(prefix)] = values
            yield Tensor(Place(index, name), [values])
        if set(STATISTICS) <= set(stored):
            for name, values in folded(network.layers[index], stored, DIALECTS[network.dialect]).items():
                yield Tensor(Place(index, f"folded {prefix}{name}", folded=True), [values])


def folded(layer: Layer, stored: dict[str, Array], dialect: Dialect) -> dict[str, Array]:
    """In float64 and rounded once to float32, as AlexeyAB's `fuse_conv_batchnorm` does."""
    with np.errstate(all="ignore"):
        scales, means, variances = (stored[name].astype(np.float64) for name in STATISTICS)
        factors = scales / (np.sqrt(variances + dialect.epsilon_inside) + dialect.epsilon_outside)
        biases = (stored.get("biases", 0.0) - means * factors).astype(np.float32)
        if "weights" not in stored:
            return {"biases": biases, "scales": factors.astype(np.float32)}
        weights = stored["weights"]
        filter_axis = 1 if layer.type == "deconvolutional" else 0
        by_filter = factors.reshape(-1, *[1] * (weights.ndim - filter_axis - 1))
        return {"biases": biases, "weights": np.multiply(weights, by_filter, out=np.empty_like(weights))}
