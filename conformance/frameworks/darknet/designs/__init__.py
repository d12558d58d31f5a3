"""The options, sizes and data from which the cases of darknet's ops are generated."""

from collections.abc import Sequence

from conformance.spec.design import Factor, Settings, each

FORK: Settings = {"dialect": "alexeyab"}
CUDA: Settings = {"dialect": "pjreddie-gpu"}
ORDINARY = each(values=[None, "spikes"])
NONFINITE = each(values=["nonfinite"])
ONTO = each(onto=[None, True])

_OWN = "linear relu leaky relie ramp logistic loggy tanh elu selu hardtan lhtan plse stair"
_ADDED = (
    "revleaky relu6 swish mish hard_mish gelu "
    "normalize_channels normalize_channels_softmax normalize_channels_softmax_maxval"
)


def in_fork(factor: Factor) -> list[Settings]:
    return [{**one, **FORK} for one in factor]


def activations(*names: str) -> list[Settings]:
    return [{"activation": name, **(FORK if name in _ADDED.split() else {})} for name in names]


def other_activations(usual: Factor, *, fork: bool = True) -> list[Settings]:
    """The fork's own have no backward pass."""
    names: Sequence[str] = (_OWN + f" {_ADDED}" * fork).split()
    return [one for one in activations(*names) if one not in usual]


def rounded_up(length: int, step: int) -> int:
    return -(-length // step) * step
