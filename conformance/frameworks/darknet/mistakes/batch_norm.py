"""Mistakes in batch normalisation, by itself and inside the layers that have it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from conformance.bounds import Bounded, OneOf, Profile, sqrt, where
from conformance.bounds.pieces import maximum
from conformance.dialects import DialectName
from conformance.frameworks.darknet.arithmetic.batch_statistics import batch_statistics
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.judge.causes.catalogue import Result, Right, fitted, mistake
from conformance.spec import Call

_TRAINABLE = ("batchnorm", "convolutional", "deconvolutional", "connected")
_NORMALIZING = (*_TRAINABLE, "rnn", "crnn", "gru", "lstm")


@mistake(*_NORMALIZING)
def bn_epsilon_torch(right: Right, call: Call, profile: Profile, dialect: DialectName) -> Result:
    """Divides by sqrt(variance + 1e-5), the default of torch and ONNX.

    Divide by sqrt(variance) + 1e-6, as pjreddie's CPU code does.
    """
    if DIALECTS[dialect].epsilon_inside:
        return None
    return _dividing_by(lambda variance: sqrt(variance + 1e-5), right, call, profile)


@mistake(*_NORMALIZING)
def bn_epsilon_keras(right: Right, call: Call, profile: Profile) -> Result:
    """Divides by sqrt(variance + 1e-3), the default of Keras.

    Divide by sqrt(variance) + 1e-6 for pjreddie's darknet, and by sqrt(variance + 1e-5) for the fork.
    """
    return _dividing_by(lambda variance: sqrt(variance + 1e-3), right, call, profile)


@mistake(*_NORMALIZING)
def bn_epsilon_opencv(right: Right, call: Call, profile: Profile) -> Result:
    """Divides by sqrt(variance + 1e-6), as OpenCV does.

    Divide by sqrt(variance) + 1e-6 for pjreddie's darknet, and by sqrt(variance + 1e-5) for the fork.
    """
    return _dividing_by(lambda variance: sqrt(variance + 1e-6), right, call, profile)


@mistake(*_NORMALIZING)
def bn_epsilon_place(right: Right, call: Call, profile: Profile) -> Result:
    """Divides by sqrt(variance) + 1e-5, with the fork's epsilon outside the root.

    Divide by sqrt(variance) + 1e-6 for pjreddie's darknet, and by sqrt(variance + 1e-5) for the fork.
    """
    return _dividing_by(lambda variance: sqrt(variance) + 1e-5, right, call, profile)


@mistake(*_NORMALIZING)
def bn_epsilon_missing(right: Right, call: Call, profile: Profile) -> Result:
    """Divides by sqrt(variance), with no epsilon.

    Divide by sqrt(variance) + 1e-6 for pjreddie's darknet, and by sqrt(variance + 1e-5) for the fork.
    """
    y = _dividing_by(lambda variance: where(variance.value != 0, sqrt(variance), 0.0), right, call, profile)
    # Folded into the weights, an infinite gain gives NaN instead.
    return OneOf((y, where(~np.isinf(y.value), y, np.nan))) if isinstance(y, Bounded) else y


@fitted(*_NORMALIZING, text="batch norm divided by sqrt(variance + {})", right_value=1e-12)
def _epsilon_inside(epsilon: float, right: Right, call: Call, profile: Profile) -> Result:
    return _dividing_by(lambda variance: sqrt(variance + epsilon), right, call, profile)


@fitted(*_NORMALIZING, text="batch norm divided by sqrt(variance) + {}", right_value=1e-6)
def _epsilon_outside(epsilon: float, right: Right, call: Call, profile: Profile) -> Result:
    return _dividing_by(lambda variance: sqrt(variance) + epsilon, right, call, profile)


@fitted(*_NORMALIZING, text="batch norm divided by sqrt(max(variance, {}))", right_value=1e-12)
def _variance_floor(floor: float, right: Right, call: Call, profile: Profile) -> Result:
    return _dividing_by(lambda variance: sqrt(maximum(variance, floor)), right, call, profile)


@mistake(*_TRAINABLE)
def bn_root_missing(right: Right, call: Call, profile: Profile) -> Result:
    """Divides by the variance, as if it were the deviation.

    Take its square root.
    """
    # With any epsilon up to 1e-5.
    return _dividing_by(lambda variance: (variance + 5e-6).widened(5e-6), right, call, profile)


@mistake(*_TRAINABLE)
def bn_variance_divisor(right: Right, call: Call, profile: Profile, train: bool) -> Result:
    """Divides the batch's variance by N in training.

    Divide by N - 1.
    """
    arguments = call.arguments(profile)
    if not train or arguments["scales"] is None:
        return None
    sums = _sums(right, arguments)
    count, (mean, variance) = sums.value.size // sums.shape[1], batch_statistics(sums)
    return right(train=False, rolling_mean=mean, rolling_variance=variance * (count - 1) / count)


@mistake(*_TRAINABLE)
def bn_training_ignored(right: Right, scales: Bounded | None, train: bool) -> Result:
    """Normalises by the rolling statistics in training too.

    Use the batch's own mean and variance under `train`.
    """
    return right(train=False) if train and scales is not None else None


@mistake(*_TRAINABLE[1:])
def bn_bias_first(right: Right, biases: Bounded, rolling_mean: Bounded | None, train: bool) -> Result:
    """Adds the bias before batch norm, as the convolution's own.

    Add it last: it is batch norm's shift, and the convolution has none.
    """
    if rolling_mean is None or train:
        return None
    return right(rolling_mean=rolling_mean - biases, biases=biases.lift(np.zeros(biases.shape)))


@mistake(*_TRAINABLE)
def bn_fold_unscaled_mean(right: Right, scales: Bounded | None, rolling_mean: Bounded, train: bool) -> Result:
    """Folds batch norm into a bias of bias - mean / deviation, without the scale.

    Subtract scale * mean / deviation.
    """
    return right(rolling_mean=rolling_mean / scales) if scales is not None and not train else None


def _dividing_by(
    deviation: Callable[[Bounded], Bounded], right: Right, call: Call, profile: Profile
) -> Result:
    """The wrong deviation goes into the scales, and a variance of 1 leaves little of darknet's to undo."""
    arguments = call.arguments(profile)
    prefixes = [
        name.removesuffix("scales")
        for name, value in arguments.items()
        if name.endswith("scales") and value is not None
    ]
    if not prefixes:
        return None
    changes: dict[str, Any] = {}
    if arguments.get("train"):
        mean, arguments["rolling_variance"] = batch_statistics(_sums(right, arguments))
        changes = {"train": False, "rolling_mean": mean}
    rules = DIALECTS[call.dialect]
    undone = np.sqrt(1 + rules.epsilon_inside) + rules.epsilon_outside
    for prefix in prefixes:
        variance = arguments[f"{prefix}rolling_variance"]
        changes[f"{prefix}scales"] = arguments[f"{prefix}scales"] / deviation(variance) * undone
        changes[f"{prefix}rolling_variance"] = variance.lift(np.ones(variance.shape))
    return right(**changes)


def _sums(right: Right, arguments: dict[str, Any]) -> Bounded:
    """What the layer normalises."""
    x: Bounded = arguments["x"]
    if "weights" not in arguments:
        return x
    bare = dict.fromkeys(("scales", "rolling_mean", "rolling_variance"))
    unblurred = {"antialiasing": 0, "stride_x": 1, "stride_y": 1} if arguments.get("antialiasing") else {}
    zeros = x.lift(np.zeros(arguments["biases"].shape))
    sums: Bounded = right(**bare, **unblurred, biases=zeros, activation="linear")
    return sums.settled()
