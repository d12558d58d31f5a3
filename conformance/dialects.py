"""How the darknets' arithmetic differs. Ops read this table and never test a dialect's name."""

from dataclasses import dataclass
from typing import Literal

DialectName = Literal["pjreddie", "pjreddie-gpu", "alexeyab"]


@dataclass(frozen=True)
class Dialect:
    # Batch norm divides by sqrt(variance + epsilon_inside) + epsilon_outside.
    epsilon_inside: float
    epsilon_outside: float
    # The CUDA cost layer, which honours options that the CPU's ignores.
    gpu_cost: bool = False
    # Without it the detector letterboxes an image even if the cfg does not say `letter_box=1`.
    stretches_images: bool = False
    # Without it a 1×1 convolution reads its input as if it had been subsampled already.
    pointwise_subsamples: bool = False
    # Under xnor, padding counts as 0 in the float code and as −1 in the bit-packed code.
    xnor_padding_varies: bool = False
    # [region] puts its fields last, and squashes only the objectness and, on request, the classes.
    region_by_cell: bool = False


DIALECTS: dict[DialectName, Dialect] = {
    "pjreddie": Dialect(epsilon_inside=0.0, epsilon_outside=1e-6),
    "pjreddie-gpu": Dialect(epsilon_inside=1e-5, epsilon_outside=0.0, gpu_cost=True),
    "alexeyab": Dialect(
        epsilon_inside=1e-5,
        epsilon_outside=0.0,
        stretches_images=True,
        pointwise_subsamples=True,
        xnor_padding_varies=True,
        region_by_cell=True,
    ),
}
DEFAULT_DIALECT: DialectName = "pjreddie"
