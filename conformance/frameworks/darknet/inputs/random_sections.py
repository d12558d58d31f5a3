"""For each kind of section, random options. None leaves a key out; keys that a darknet lacks are dropped."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from conformance.frameworks.darknet import Network
from conformance.frameworks.darknet.cfg.forks import Fork
from conformance.spec import Draw

Choice = TypeVar("Choice")
Options = dict[str, Any]

_COMMON_ACTIVATIONS = (None, "leaky", "leaky", "linear", "relu")


@dataclass(frozen=True)
class Dice:
    draw: Draw

    def pick(self, *among: Choice) -> Choice:
        return among[int(self.draw.integers([1], 0, len(among) - 1)[0])]

    def rarely(self, *among: Choice) -> Choice | None:
        return self.pick(self.pick(*among), None, None, None, None)

    def activation(self, fork: Fork) -> str | None:
        return self.pick(self.pick(*_COMMON_ACTIVATIONS), self.pick(*sorted(fork.activations)))

    def layer(self, network: Network | None) -> int:
        """An earlier layer, by its relative or its absolute index."""
        count = len(network.layers) if network else 1
        return self.pick(*range(-count, count))


@dataclass(frozen=True)
class Proposal:
    options: Callable[[Dice, Fork, Network | None], Options]
    weight: int = 1  # sections that seldom fit are proposed more often
    fits_any_size: bool = False


def _listed(weight: int = 1, fits_any_size: bool = False, **choices: tuple[Any, ...]) -> Proposal:
    """A section whose keys are chosen independently. An empty `activation` stands for any."""

    def options(dice: Dice, fork: Fork, network: Network | None) -> Options:
        return {key: dice.pick(*among) if among else dice.activation(fork) for key, among in choices.items()}

    return Proposal(options, weight, fits_any_size)


def _convolutional(dice: Dice, fork: Fork, network: Network | None) -> Options:
    return {
        "batch_normalize": dice.pick(None, 1),
        "filters": dice.pick(None, 2, 3, 4, 4, 6, 8),
        "size": dice.pick(None, 1, 2, 3, 3, 3, 5),
        "stride": dice.pick(None, None, 1, 2),
        **dice.pick({"pad": 1}, {"pad": 1}, {"padding": 1}, {}),
        "groups": dice.rarely(2),
        "activation": dice.activation(fork),
        **dice.pick(
            *[{}] * 6,
            {"flipped": 1},
            {"stride_x": 2},
            {"stride_y": 2},
            {"dilation": 2},
            {"antialiasing": dice.pick(1, 2)},
            {"share_index": dice.layer(network)},
        ),
    }


def _pool(dice: Dice, fork: Fork, network: Network | None) -> Options:
    size = dice.pick(None, 2, 3)
    return {
        "size": size,
        "stride": dice.pick(None, 1, 2, 2),
        "padding": size and dice.rarely(0, 1, 2),  # no window may lie wholly in the padding
        **dice.pick(*[{}] * 4, {"stride_x": 2}, {"antialiasing": 1}, {"maxpool_depth": 1, "out_channels": 2}),
    }


def _route(dice: Dice, fork: Fork, network: Network | None) -> Options:
    layers = tuple(dice.layer(network) for _ in range(dice.pick(1, 2, 2, 3)))
    return {"layers": layers, **dice.pick({}, {}, {"groups": 2, "group_id": dice.pick(None, 1)})}


def _shortcut(dice: Dice, fork: Fork, network: Network | None) -> Options:
    count = dice.pick(1, 1, 2) if fork.shortcut_takes_a_list else 1
    weighted = {
        "weights_type": dice.pick("per_feature", "per_channel"),
        "weights_normalization": dice.pick("relu", "softmax"),
    }
    return {
        "from": tuple(dice.layer(network) for _ in range(count)),
        "activation": dice.pick(None, dice.activation(fork)),
        "alpha": dice.rarely(0.5, -2),
        "beta": dice.rarely(0.3, 2),
        **dice.pick({}, {}, weighted),
    }


def _product(dice: Dice, fork: Fork, network: Network | None) -> Options:
    return {
        "from": dice.layer(network),
        "scale_wh": dice.rarely(1),
        "activation": dice.rarely("leaky", "tanh"),
    }


def _head(box_fields: int) -> Proposal:
    def options(dice: Dice, fork: Fork, network: Network | None) -> Options:
        channels = network.layers[-1].result.shape[0] if network else 0
        anchors = dice.pick(1, 1, 2)
        return {
            "num": anchors,
            "classes": max(channels // anchors - box_fields - 1, 1),
            "softmax": dice.pick(None, 1),
            "scale_x_y": dice.pick(None, 1.05, 2),
            "new_coords": dice.rarely(1),
        }

    return Proposal(options, weight=4)


_SWITCH = (None, 1)
_FILTER_BANK: Options = {"filters": (None, 2, 3), "size": (None, 2, 3), "stride": (None, 2), "activation": ()}
_CELL: Options = {"output": (2, 5), "batch_normalize": _SWITCH}

PROPOSALS: dict[str, Proposal] = {
    "activation": _listed(activation=()),
    "avgpool": _listed(),
    "batchnorm": _listed(),
    "connected": _listed(2, output=(None, 3, 4, 8), batch_normalize=_SWITCH, activation=()),
    "convolutional": Proposal(_convolutional, 16, fits_any_size=True),
    "crop": _listed(crop_height=(2, 3), crop_width=(2, 4), noadjust=_SWITCH),
    "dropout": _listed(probability=(None, 0.25)),
    "Gaussian_yolo": _head(8),
    "gru": _listed(**_CELL, tanh=_SWITCH),
    "l2norm": _listed(),
    "local": _listed(**_FILTER_BANK, pad=_SWITCH),
    "local_avgpool": Proposal(_pool, 2),
    "logistic": _listed(),
    "lstm": _listed(**_CELL),
    "maxpool": Proposal(_pool, 4, fits_any_size=True),
    "normalization": _listed(size=(None, 1, 3), alpha=(None, 0.01), beta=(None, 0.5), kappa=(None, 2)),
    "region": _head(4),
    "reorg": _listed(3, stride=(2,), reverse=(None, None, 1), flatten=(None, None, 1)),
    "reorg3d": _listed(2, stride=(2,)),
    "rnn": _listed(**_CELL, hidden=(3,), shortcut=_SWITCH, activation=("leaky", "tanh", None)),
    "route": Proposal(_route, 6, fits_any_size=True),
    "sam": Proposal(_product, 2),
    "scale_channels": Proposal(_product, 4),
    "shortcut": Proposal(_shortcut, 6, fits_any_size=True),
    "softmax": _listed(groups=(None, 2), temperature=(None, 0.5, 3)),
    "upsample": _listed(3, True, stride=(None, 1, 3), scale=(None, None, 0.3)),
    "yolo": _head(4),
}
