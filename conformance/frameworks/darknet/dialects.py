"""How the darknets' arithmetic differs. Ops read this table and never test a dialect's name."""

from dataclasses import dataclass
from typing import get_args

from conformance.dialects import DialectName, arithmetic_of


@dataclass(frozen=True)
class Dialect:
    # Batch norm divides by sqrt(variance + epsilon_inside) + epsilon_outside.
    epsilon_inside: float
    epsilon_outside: float
    # The CUDA cost layer, which honours options that the CPU's ignores.
    gpu_cost: bool = False
    # Without it [l2norm] divides a zero vector by zero.
    l2norm_keeps_zeros: bool = False
    # [connected] clamps its incoming delta to ±1.
    clamps_connected_delta: bool = False
    # `binary` turns a convolution's weights into ± their filter's mean size.
    binary_works: bool = False
    # Under xnor an input of zero counts as +1.
    xnor_zero_is_positive: bool = False
    rnn_shortcut_works: bool = True
    # [softmax] under `spatial` starts a run of channels at every channel, so that its threads collide.
    spatial_softmax_races: bool = False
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


_ARITHMETICS: dict[DialectName, Dialect] = {
    "pjreddie": Dialect(epsilon_inside=0.0, epsilon_outside=1e-6),
    "pjreddie-gpu": Dialect(
        epsilon_inside=1e-5,
        epsilon_outside=0.0,
        gpu_cost=True,
        l2norm_keeps_zeros=True,
        clamps_connected_delta=True,
        binary_works=True,
        xnor_zero_is_positive=True,
        rnn_shortcut_works=False,
        spatial_softmax_races=True,
    ),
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
DIALECTS: dict[DialectName, Dialect] = {
    name: _ARITHMETICS[arithmetic_of(name)] for name in get_args(DialectName)
}
