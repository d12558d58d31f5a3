"""A cfg in the form that real ports load: a full [net], a square colour input, every key, and a head."""

from conformance.dialects import DialectName
from conformance.frameworks.darknet import Layer, parse_network
from conformance.frameworks.darknet.cfg.forks import FORKS
from conformance.frameworks.darknet.cfg.rewriting import with_net_keys
from conformance.frameworks.darknet.cfg.sections import Warnings, split_sections
from conformance.frameworks.darknet.graph import heads_of
from conformance.frameworks.darknet.staging.stage import section_text

# Inference needs none of them, but ports that can also train read them all.
TRAINING_KEYS = {
    "batch": 1,
    "subdivisions": 1,
    "momentum": 0.9,
    "decay": 0.0005,
    "learning_rate": 0.001,
    "burn_in": 1000,
    "max_batches": 4000,
    "policy": "steps",
    "steps": "3200,3600",
    "scales": ".1,.1",
}
_HEAD = section_text(
    "convolutional", {"filters": 14, "size": 1, "stride": 1, "pad": 1, "activation": "linear"}
) + section_text("yolo", {"mask": (0, 1), "anchors": (2, 3, 5, 4), "classes": 2, "num": 2})


def is_loadable(text: str) -> bool:
    return TRAINING_KEYS.keys() <= split_sections(text, Warnings())[0].entries.keys()


def loadable(text: str, dialect: DialectName) -> str:
    """It only adds lines, but for the input's shape, so what the text tries in a parser stays in it."""
    network = parse_network(text, dialect)
    side = max(network.shape[1:])
    text = with_net_keys(text, {"width": side, "height": side, "channels": 3})
    text += "" if heads_of(network) else f"\n{_HEAD}"
    lines = text.split("\n")
    net, *sections = split_sections(text, Warnings())
    wanted = [
        (net, TRAINING_KEYS),
        *zip(sections, map(_usual_keys, parse_network(text, dialect).layers), strict=True),
    ]
    for section, keys in reversed(wanted):
        known = FORKS[dialect].keys.get(section.name, keys).__contains__
        missing = [
            f"{key}={value}" for key, value in keys.items() if key not in section.entries and known(key)
        ]
        lines[section.line : section.line] = missing
    return "\n".join(lines)


def _usual_keys(layer: Layer) -> dict[str, object]:
    """Those that every published cfg spells out, so that a port need not know their defaults."""
    options, weights = layer.options, dict(layer.parameters).get("weights")
    keys: dict[str, object] = {
        key: options[key] for key in ("size", "stride", "activation", "scale_x_y") if key in options
    }
    if layer.type == "convolutional" and weights:
        keys |= {"filters": weights[0], "size": weights[-1], "pad": 0}
    if layer.type == "yolo":
        keys |= {"mask": ",".join(map(str, layer.decoding["mask"]))}  # type: ignore[arg-type]
    return keys
