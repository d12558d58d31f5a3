"""The choices that a port makes and that change only its rounding."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from conformance.arrays import Array
from conformance.jobs.strength.alternatives.sums import Order, sequential

Number = Array | float
LOWEST = float(np.finfo(np.float32).min)


@dataclass(frozen=True)
class Style:
    order: Order = sequential
    products: Literal["rounded", "fused", "blas"] = "rounded"
    wide: bool = False  # accumulates in float64
    start_first: bool = False  # a sum starts from the bias, or from the delta that it adds to
    scale_first: bool = False  # a factor goes onto each term, and not onto their sum
    by_taps: bool = False  # a convolution is a matrix product for each tap
    atomics: bool = False  # scattered values arrive in no order
    reciprocal: bool = False
    exp2: bool = False
    batch_norm: Literal["in steps", "affine", "folded"] = "in steps"
    sigmoids: Literal["library", "exp", "tanh"] = "library"
    branchless: bool = False
    running: bool = False  # statistics are updated value by value
    regrouped: bool = False  # formulas are multiplied out or factored

    def sum(self, x: Array, axis: int | tuple[int, ...] = 0, start: Array | None = None) -> Array:
        """In float32, whatever it was accumulated in."""
        axes = (axis,) if isinstance(axis, int) else axis
        x = np.moveaxis(x, axes, range(len(axes)))
        terms = x.reshape(-1, *x.shape[len(axes) :]).astype(float if self.wide else np.float32, copy=False)
        if start is not None and self.start_first:
            terms, start = np.concatenate([np.broadcast_to(start, (1, *terms.shape[1:])), terms]), None
        return np.asarray(onto(start, self.order(terms)), np.float32)

    def mean(self, x: Array, axis: tuple[int, ...], count: Number) -> Array:
        return (
            self.sum(self.divide(x, count), axis)
            if self.scale_first
            else self.divide(self.sum(x, axis), count)
        )

    def dot(self, a: Array, b: Array, axis: int | tuple[int, ...] = 0, start: Array | None = None) -> Array:
        if self.products != "fused":
            return self.sum(np.multiply(a, b, dtype=float if self.wide else np.float32), axis, start)
        axes = (axis,) if isinstance(axis, int) else axis
        exact = np.moveaxis(np.multiply(a, b, dtype=float), axes, range(len(axes)))
        total = np.zeros(exact.shape[len(axes) :], np.float32)
        if start is not None and self.start_first:
            total, start = total + start, None
        for product in exact.reshape(-1, *total.shape):
            total = np.asarray(total + product, np.float32)
        return onto(start, total)

    def matmul(self, a: Array, b: Array, start: Array | None = None) -> Array:
        if self.products == "blas":
            return onto(start, a @ b)
        return self.dot(a[..., None], b[..., None, :, :], -2, start)

    def multiply_add(self, a: Array, b: Number, c: Number) -> Array:
        if self.products != "fused":
            return a * b + c
        return (a.astype(float) * single(b) + single(c)).astype(np.float32)

    def lerp(self, low: Array, high: Array, share: Array) -> Array:
        if self.regrouped:
            return self.multiply_add(high - low, share, low)
        return self.multiply_add(high, share, (1 - share) * low)

    def divide(self, a: Number, b: Number) -> Array:
        return a * (1 / single(b)) if self.reciprocal else a / single(b)

    def exp(self, x: Array) -> Array:
        return np.exp2(x * math.log2(math.e)) if self.exp2 else np.exp(x)


def single(x: Number) -> Array:
    return np.asarray(x, np.float32)


def onto(start: Array | None, x: Array) -> Array:
    return x if start is None else start + x
