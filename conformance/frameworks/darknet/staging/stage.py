"""A darknet call as real files, so that anything which loads darknet models can run it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from conformance.arrays import Array
from conformance.frameworks.darknet import parse_network
from conformance.frameworks.darknet.cfg.forks import FORKS
from conformance.frameworks.darknet.staging.layer_keys import HEAD_KEYS, TREE_FILE, WEIGHTED_KEYS, tree_text
from conformance.frameworks.darknet.staging.merging_keys import feed_for, merging_keys
from conformance.frameworks.darknet.weights import weights_bytes
from conformance.spec import Call

BACKWARD = "_backward"
# Options of a call that a cfg has no key for.
_NOT_IN_CFG = {"dialect", "train"}


@dataclass(frozen=True)
class Staged:
    """A network whose last layer is the call's."""

    cfg: str
    weights: bytes
    x: Array
    tree: str = ""  # the cfg names this file relative to the folder, which must be darknet's working one

    def write(self, folder: Path) -> tuple[Path, Path]:
        cfg, weights = folder / "case.cfg", folder / "case.weights"
        cfg.write_text(self.cfg, newline="\n")
        weights.write_bytes(self.weights)
        if self.tree:
            (folder / TREE_FILE).write_text(self.tree, newline="\n")
        return cfg, weights


def section_of(call: Call) -> str:
    return call.name.removesuffix(BACKWARD)


def stage(call: Call, *, plane: tuple[int, int] | None = None, lead_in: str = "") -> Staged:
    """Options that the call leaves out stay out of the cfg, so that the loader's defaults apply.

    `plane` builds the network for another height and width; `lead_in` puts sections before the layer.
    """
    tensors, section = call.tensors, section_of(call)
    fed = feed_for(call, section)
    x = fed.x
    net = {"batch": len(x), "inputs": x[0].size}
    if x.ndim == 4:
        height, width = plane or x.shape[2:]
        net = {"batch": len(x), "channels": x.shape[1], "height": height, "width": width}
    options = {name: call.given[name] for name in call.op.options if name in call.given.keys() - _NOT_IN_CFG}
    if "time_steps" in options:
        net |= {"batch": len(x) // options["time_steps"], "time_steps": options.pop("time_steps")}
    stated = WEIGHTED_KEYS[section](tensors) if section in WEIGHTED_KEYS else {}
    structure = {
        key: value for key, value in stated.items() if key in FORKS[call.dialect].keys.get(section, ())
    }
    structure |= HEAD_KEYS[section](call) if section in HEAD_KEYS else {}
    structure |= merging_keys(call, section, fed)
    if tree := tree_text(options.pop("tree", ())):
        options["tree"] = TREE_FILE
    lead_in += "".join(section_text(feeder.section, feeder.options) for feeder in fed.layers)
    cfg = section_text("net", net) + lead_in + section_text(section, structure | options)
    network = parse_network(cfg, call.dialect)
    weights: list[dict[str, Array]] = [{} for _ in network.layers]
    for index, feeder in enumerate(fed.layers):
        if feeder.weights is not None:
            weights[index] = {"weights": feeder.weights, "biases": np.zeros(len(feeder.weights), np.float32)}
    for name, shape in network.layers[-1].parameters:
        weights[-1][name] = tensors.get(name.replace(".", "_"), np.zeros(shape, np.float32))
    return Staged(cfg, weights_bytes(network, weights), x, tree)


def section_text(name: str, options: Mapping[str, Any]) -> str:
    return f"[{name}]\n" + "".join(f"{key}={_value_text(value)}\n" for key, value in options.items()) + "\n"


def _value_text(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_value_text, value))
    return str(int(value) if isinstance(value, bool) else value)
