"""Correct float32 implementations that round differently. The gate must pass every one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from conformance.jobs.strength.alternatives import casts, sums
from conformance.jobs.strength.alternatives.grid_sample_variants import CORRECT
from conformance.jobs.strength.alternatives.style import Style
from conformance.workers.backend import functions_in

__all__ = ["ALTERNATIVES", "Alternative"]

_LAYERS = {name: one for name, one in functions_in(__name__).items() if one.__module__ != casts.__name__}
_PRODUCTS = ("convolutional", "connected", "deconvolutional", "local")
_GRADIENTS = tuple(f"{op}_backward" for op in _PRODUCTS)
_SCATTERS = ("maxpool_backward", "upsample_backward", "avgpool_backward", "shortcut_backward")
_AVERAGES = ("avgpool", "local_avgpool")
_NORMS = ("batchnorm", "normalization", "l2norm")
_SUMS = (*_PRODUCTS, *_AVERAGES, *_NORMS, "softmax", "upsample", "cost")
_CELLS = ("rnn", "crnn", "gru", "lstm")
_NORMALIZED = ("convolutional", "connected", "deconvolutional", "batchnorm", *_CELLS)
_SOFTMAXES = ("softmax", "region", "detection", "region_boxes")
_BOXES = ("yolo_boxes", "Gaussian_yolo_boxes", "region_boxes", "nms_sort", "nms_obj")
_CURVES = (
    "activation",
    "activation_backward",
    "logistic",
    "yolo",
    "Gaussian_yolo",
    "region",
    "iseg",
    "shortcut",
)
_IMAGES = ("image_from_bytes", "resize_image", "letterbox_image")


@dataclass(frozen=True)
class Alternative:
    name: str
    does: str
    functions: Mapping[str, Callable[..., Any]]  # by op, as in a backend file


def _plain(name: str, does: str, **functions: Callable[..., Any]) -> Alternative:
    quietly = np.errstate(all="ignore")
    return Alternative(name, does, {op: quietly(function) for op, function in functions.items()})


def _styled(name: str, does: str, ops: Iterable[str], **choices: Any) -> Alternative:
    style = Style(**choices)
    return _plain(name, does, **{op: partial(_LAYERS[op], style) for op in ops})


def _sampler(variant: str, does: str) -> Alternative:
    port = CORRECT[variant]
    return _plain(
        f"grid-sample-{variant}",
        does,
        grid_sample=port.grid_sample,
        grid_sample_backward=port.grid_sample_backward,
    )


_ALL = (
    _styled("sequential", "Adds from first to last, and rounds each product.", _LAYERS),
    _styled("reversed", "Adds from last to first.", (*_SUMS, *_GRADIENTS), order=sums.backwards),
    _styled("pairwise", "Adds neighbours, level by level.", _SUMS, order=sums.pairwise),
    _styled("split-k", "Adds four runs apart, and then their sums.", _SUMS, order=sums.split),
    _styled("lanes", "Adds in eight vector lanes.", _SUMS, order=sums.lanes),
    _styled(
        "fma",
        "Fuses each product with its addition.",
        _LAYERS,
        products="fused",
        start_first=True,
        scale_first=True,
    ),
    _styled(
        "float64-sums",
        "Accumulates in float64 and rounds once.",
        (*_SUMS, *_GRADIENTS, *_SCATTERS),
        wide=True,
    ),
    _styled(
        "bias-first",
        "Starts each sum from the bias or the earlier delta.",
        (*_PRODUCTS, *_GRADIENTS, *_SCATTERS),
        start_first=True,
    ),
    _styled(
        "im2col",
        "Gathers patches and multiplies them with BLAS.",
        (*_PRODUCTS, *_GRADIENTS, *_CELLS),
        products="blas",
    ),
    _styled(
        "shifted-taps",
        "Adds one matrix product for each tap.",
        ("convolutional", "crnn"),
        products="blas",
        by_taps=True,
    ),
    _styled(
        "atomics",
        "Scatters and adds in a random order.",
        ("deconvolutional", *_GRADIENTS, *_SCATTERS, "cost"),
        order=sums.shuffled,
        atomics=True,
        start_first=True,
    ),
    _styled(
        "folded-batch-norm",
        "Folds batch norm into the weights and biases.",
        _NORMALIZED,
        batch_norm="folded",
        start_first=True,
    ),
    _styled(
        "affine-batch-norm",
        "Applies batch norm as one scale and one shift.",
        _NORMALIZED,
        batch_norm="affine",
        products="blas",
    ),
    _styled(
        "reciprocals",
        "Multiplies by a reciprocal, or a reciprocal root, wherever it would divide.",
        (*_NORMALIZED, *_AVERAGES, *_NORMS, *_SOFTMAXES, *_BOXES, *_IMAGES, "activation", "cost"),
        reciprocal=True,
        products="blas",
    ),
    _styled(
        "scale-first",
        "Scales or divides each term before it adds.",
        (*_AVERAGES, *_NORMS, *_IMAGES, "softmax", "upsample", "upsample_backward"),
        scale_first=True,
        reciprocal=True,
    ),
    _styled(
        "running-statistics",
        "Takes variances by Welford's method, and slides the window of the local response.",
        ("batchnorm", "normalization", "connected", "connected_backward"),
        running=True,
    ),
    _styled(
        "online-softmax",
        "Rescales a running sum whenever the maximum grows.",
        _SOFTMAXES,
        running=True,
        reciprocal=True,
    ),
    _styled(
        "exp2",
        "Takes eˣ as 2 to the power x·log₂e.",
        (*_SOFTMAXES, *_CURVES, *_BOXES),
        exp2=True,
        sigmoids="exp",
        scale_first=True,
        reciprocal=True,
    ),
    _styled(
        "sigmoids-by-exp",
        "Builds tanh, mish, swish and gelu from one exponential.",
        (*_CURVES, *_CELLS, "convolutional"),
        sigmoids="exp",
        products="blas",
    ),
    _styled(
        "sigmoids-by-tanh",
        "Builds the logistic function and swish from tanh.",
        (*_CURVES, *_CELLS, *_BOXES, "convolutional"),
        sigmoids="tanh",
        products="blas",
    ),
    _styled(
        "branchless",
        "Writes pieces with minima and maxima, such as leaky as max(x, 0.1x).",
        ("activation", "activation_backward", "shortcut", "connected", "cost", "cost_backward"),
        branchless=True,
    ),
    _styled(
        "regrouped",
        "Multiplies out activations and boxes, and averages row by row.",
        (*_CURVES, *_BOXES, "avgpool", "normalization"),
        regrouped=True,
        sigmoids="exp",
    ),
    _styled(
        "regrouped-fma",
        "Fuses the multiplied-out formulas, with reciprocals.",
        (*_CURVES, *_BOXES, *_IMAGES, "batchnorm"),
        regrouped=True,
        products="fused",
        reciprocal=True,
        batch_norm="affine",
    ),
    _styled(
        "resize-by-lerps",
        "Resizes down and then across, as a + (b − a)·t.",
        _IMAGES[1:],
        regrouped=True,
        scale_first=True,
    ),
    _styled(
        "fused-gates",
        "Multiplies the input and the state as one vector.",
        ("gru", "lstm"),
        regrouped=True,
        start_first=True,
    ),
    _styled(
        "separable-maxpool",
        "Takes maxima across and then down, and blurs in pairs.",
        ("maxpool",),
        order=sums.pairwise,
    ),
    _sampler("textbook", "Sums weighted corners, with cubics by Horner's rule."),
    _sampler("lerps", "Interpolates axis by axis, as a + (b − a)·t."),
    _sampler("backwards", "Uses texture coordinates, and sums and scatters from last to first."),
    _sampler("expanded", "Multiplies out the coordinate and the cubics."),
    _sampler("fused", "Finds the coordinate with one FMA."),
    _sampler("double", "Works in float64 and rounds once."),
    _plain(
        "casts-by-shifts",
        "Converts with integer shifts and masks.",
        to_float16=casts.narrow_by_shifts,
        float64_to_float16=casts.narrow_by_shifts,
        from_float16=casts.widen_by_shifts,
        to_bfloat16=casts.to_bfloat16,
        from_bfloat16=casts.from_bfloat16,
    ),
    _plain(
        "casts-by-magic-numbers",
        "Narrows by adding a power of two, and widens by multiplying with one.",
        to_float16=casts.narrow_by_addition,
        float64_to_float16=casts.narrow_by_addition,
        from_float16=casts.widen_by_product,
    ),
)
ALTERNATIVES = {alternative.name: alternative for alternative in _ALL}
