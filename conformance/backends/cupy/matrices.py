"""Products over the last two axes. The leading axes of `a` are the last leading axes of `b`, or none."""

import math
from typing import NamedTuple

from conformance.backends.cupy.runtime import DeviceArray, empty, launch


class Product(NamedTuple):
    a_matrices: int
    rows: int
    terms: int
    columns: int


def multiply(a: DeviceArray, b: DeviceArray, *, transpose_a: bool = False) -> DeviceArray:
    rows = a.shape[-1 if transpose_a else -2]
    products = empty((*b.shape[:-2], rows, b.shape[-1]))
    shape = Product(math.prod(a.shape[:-2]), rows, *b.shape[-2:])
    launch("matrices.multiply", products.size, a, b, products, shape, transpose_a)
    return products


def multiply_rows(a: DeviceArray, b: DeviceArray) -> DeviceArray:
    """`a` times the transpose of `b`."""
    rows, terms = a.shape[-2:]
    products = empty((*b.shape[:-2], rows, b.shape[-2]))
    shape = Product(math.prod(a.shape[:-2]), rows, terms, b.shape[-2])
    launch("matrices.multiply_rows", products.size, a, b, products, shape)
    return products


def copy_columns(source: DeviceArray, target: DeviceArray) -> None:
    """Between two matrices of the same height, as many columns as the narrower has."""
    width = min(source.shape[1], target.shape[1])
    count = source.shape[0] * width
    launch("matrices.copy_columns", count, source, source.shape[1], target, target.shape[1], width)
