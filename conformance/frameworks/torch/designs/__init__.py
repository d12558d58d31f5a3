"""The options, sizes and data from which the cases of PyTorch's ops are generated."""

from conformance.spec.design import Extent, Settings, each

TYPES = each(dtype=["float32", "float16", "bfloat16"])
SINGLE, HALF, BRAIN = TYPES
DOUBLE: Settings = {"dtype": "float64"}
NONFINITE = each(values=["nonfinite"])

# Past 2¹⁶ elements: with a tail on every axis, in one plane, along either side, in channels and in the batch.
TAILS, PLANE = Extent(2, 35, 37, 29, 37), Extent(1, 1, 2, 259, 263)
WIDE, TALL = Extent(1, 2, 2, 4, 8219), Extent(1, 2, 2, 8219, 4)
DEEP, MANY = Extent(1, 4099, 5, 3, 6), Extent(4099, 2, 2, 3, 3)
ALIGNED, IMAGE = Extent(1, 32, 32, 48, 48), Extent(1, 3, 16, 160, 160)
# An axis past 2¹⁶, which is all that a CUDA grid has in y and z; and a total past 2²⁰.
MOST_PLANES = Extent(65539, 1, 1, 2, 2), Extent(1, 65539, 1, 2, 2)
LONGEST, MILLION = Extent(1, 1, 1, 2, 65539), Extent(1, 1, 1, 1031, 1033)


def rows(*sizes: tuple[int, int]) -> tuple[Extent, ...]:
    """Each is the number of rows and their length."""
    return tuple(Extent(1, 1, 1, count, length) for count, length in sizes)


def row_shape(extent: Extent) -> tuple[int, ...]:
    """Two axes, which is all that many kernels take, unless there is a batch."""
    return (extent.batch,) * (extent.batch > 1) + (extent.channels * extent.height, extent.width)


def fit_rows(extent: Extent, settings: Settings) -> Settings:
    return {**settings, "shape": row_shape(extent)}
