"""Random networks that darknet can run: sections are proposed at random, and the parser keeps the valid."""

from conformance.dialects import DialectName
from conformance.errors import InputError
from conformance.frameworks.darknet import Network, parse_network, resize_network
from conformance.frameworks.darknet.cfg.forks import FORKS
from conformance.frameworks.darknet.inputs.random_sections import PROPOSALS, Dice
from conformance.frameworks.darknet.staging.stage import section_text
from conformance.spec import Draw

_DEPTHS = range(3, 9)
_MAX_OUTPUTS = 400
_MAX_WEIGHTS = 4000
_ATTEMPTS = 200
# The other warnings mark what darknet computes otherwise than meant, or not at all.
_HARMLESS_WARNINGS = ("is a switch", "so the result has no shape")


def compose(draw: Draw, dialect: DialectName, *, resizable: bool = False) -> str:
    dice = Dice(draw)
    steps = 1 if resizable else dice.pick(1, 1, 1, 2)
    net = {
        "batch": dice.pick(1, 1, 2),
        "channels": dice.pick(1, 2, 3, 4, 4),
        "height": dice.pick(3, 4, 5, 6, 8),
        "width": dice.pick(2, 4, 6, 7, 9),
    }
    text = section_text("net", net | ({"time_steps": steps} if steps > 1 else {}))
    fork = FORKS[dialect]
    names = [
        name for name, proposal in PROPOSALS.items() if name in fork.keys for _ in range(proposal.weight)
    ]
    if resizable:
        names = [name for name in names if PROPOSALS[name].fits_any_size]
    depth = dice.pick(*_DEPTHS)
    network: Network | None = None
    for _ in range(_ATTEMPTS):
        name = dice.pick(*names)
        options = PROPOSALS[name].options(dice, fork, network)
        known = {key: value for key, value in options.items() if value is not None and key in fork.keys[name]}
        if longer := _parsed(text + section_text(name, known), dialect, resizable):
            network, text = longer, longer.text
            if len(network.layers) == depth:
                break
    return text


def _parsed(text: str, dialect: DialectName, resizable: bool) -> Network | None:
    try:
        network = parse_network(text, dialect)
        if resizable:
            resize_network(network, network.shape[2], network.shape[1])
    except InputError:
        return None
    last = network.layers[-1]
    is_small = last.outputs <= _MAX_OUTPUTS and sum(one.size for one in last.parameters) <= _MAX_WEIGHTS
    is_plain = all(any(part in found.message for part in _HARMLESS_WARNINGS) for found in network.warnings)
    return network if is_small and is_plain and not last.refusal else None
