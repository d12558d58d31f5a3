"""How the darknets' arithmetic differs. Ops read this table and never test a dialect's name."""

from dataclasses import dataclass

from conformance.dialects import DialectName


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
    # Recurrent layers whose output is outputs×1×1, and not a plain vector.
    shaped_cells: tuple[str, ...] = ()
    # [crnn] takes its input's height for the width, and the reverse, without moving the data.
    crnn_swaps_axes: bool = True
    crnn_padding: int = 1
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
        shaped_cells=("rnn", "lstm"),
        crnn_swaps_axes=False,
        crnn_padding=0,
        region_by_cell=True,
    ),
}
