"""How the darknets differ in reading cfg and weights files. Their arithmetic is in `dialects`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from conformance.dialects import DialectName
from conformance.frameworks.darknet.cfg.keys import ALEXEYAB_KEYS, HANK_AI_KEYS, PJREDDIE_KEYS


@dataclass(frozen=True)
class Fork:
    name: str
    keys: Mapping[str, frozenset[str]]  # by section; a key that is missing here keeps its default
    activations: frozenset[str]
    activation_sections: Mapping[str, tuple[str, ...]]  # activations that give zeros in any other section
    cost_types: frozenset[str]
    policies: frozenset[str]
    crashing_sections: Mapping[str, str]  # and when they crash
    resizable_sections: frozenset[str]
    shapeless_sections: frozenset[str]  # recurrent layers that report the shape 0,0,0
    batchnorm_tensors: tuple[str, ...]
    gru_sublayers: tuple[str, ...]  # in file order; w acts on the state, u on the input
    lstm_sublayers: tuple[str, ...]
    crnn_padding: int
    crnn_swaps_axes: bool = False
    reads_crlf: bool = False
    raises_batch_to_one: bool = False
    needs_an_image_layer: bool = False  # it averages over such layers while loading
    borrowing_sections: tuple[str, ...] = ()  # they use more scratch memory than they reserve
    resizing_ends_at_avgpool: bool = False
    old_header_above_1000: bool = False  # versions from 1000 on count images in 32 bits
    xnor_drops_groups: bool = False
    flips_groups: bool = False
    pointwise_heeds_stride_x: bool = False
    shortcut_takes_a_list: bool = False
    shortcut_resamples: bool = False
    yolo_lists_take_comments: bool = False
    region_tree_works: bool = False
    shortcut_weights_need_normalization: bool = True
    undecoded_heads: tuple[str, ...] = ()  # its detector gives empty boxes for them
    is_strict: bool = False  # it has the parser of `strict.py`, and stops where the others guess


_ACTIVATIONS = "logistic loggy relu elu selu relie plse hardtan lhtan linear ramp leaky tanh stair"
_CHANNEL_ACTIVATIONS = "normalize_channels normalize_channels_softmax normalize_channels_softmax_maxval"
_POLICIES = "constant random poly step exp sigmoid steps"
_RESIZABLE = "convolutional crop maxpool region yolo route shortcut upsample reorg avgpool normalization cost"
_FORK_RESIZABLE = "crnn conv_lstm local_avgpool batchnorm Gaussian_yolo scale_channels sam dropout reorg3d"


def _words(*texts: str) -> frozenset[str]:
    return frozenset(" ".join(texts).split())


PJREDDIE = Fork(
    name="pjreddie",
    keys=PJREDDIE_KEYS,
    activations=_words(_ACTIVATIONS),
    activation_sections={},
    cost_types=_words("sse masked smooth seg L1 wgan"),
    policies=_words(_POLICIES),
    crashing_sections={
        "batchnorm": "when it runs",
        "deconvolutional": "when it loads the weights of",
        "iseg": "when, without truth, it runs",
    },
    resizable_sections=_words(_RESIZABLE),
    shapeless_sections=_words("rnn gru lstm"),
    batchnorm_tensors=("scales", "rolling_mean", "rolling_variance"),
    gru_sublayers=("wz", "wr", "wh", "uz", "ur", "uh"),
    lstm_sublayers=("wi", "wf", "wo", "wg", "ui", "uf", "uo", "ug"),
    crnn_padding=1,
    crnn_swaps_axes=True,
    borrowing_sections=("local", "crnn"),
    resizing_ends_at_avgpool=True,
    old_header_above_1000=True,
    shortcut_resamples=True,
)

ALEXEYAB = Fork(
    name="alexeyab",
    keys=ALEXEYAB_KEYS,
    activations=_words(_ACTIVATIONS, _CHANNEL_ACTIVATIONS, "swish mish hard_mish relu6 gelu revleaky"),
    activation_sections={
        "relu6": (),
        **dict.fromkeys(("swish", "mish"), ("convolutional", "crnn", "conv_lstm", "shortcut")),
        **dict.fromkeys(_words("hard_mish", _CHANNEL_ACTIVATIONS), ("convolutional", "crnn", "conv_lstm")),
    },
    cost_types=_words("sse masked smooth"),
    policies=_words(_POLICIES, "sgdr"),
    crashing_sections={},
    resizable_sections=_words(_RESIZABLE, _FORK_RESIZABLE),
    shapeless_sections=_words("gru"),
    batchnorm_tensors=("biases", "scales", "rolling_mean", "rolling_variance"),
    gru_sublayers=("uz", "ur", "uh", "wz", "wr", "wh"),
    lstm_sublayers=("wf", "wi", "wg", "wo", "uf", "ui", "ug", "uo"),
    crnn_padding=0,
    reads_crlf=True,
    raises_batch_to_one=True,
    needs_an_image_layer=True,
    borrowing_sections=("maxpool",),
    xnor_drops_groups=True,
    flips_groups=True,
    pointwise_heeds_stride_x=True,
    shortcut_takes_a_list=True,
    yolo_lists_take_comments=True,
    region_tree_works=True,
)

HANK_AI = replace(
    ALEXEYAB,
    name="hank-ai",
    keys=HANK_AI_KEYS,
    activation_sections={
        name: where for name, where in ALEXEYAB.activation_sections.items() if name != "relu6"
    },
    cost_types=_words("sse masked smooth l1 seg wgan"),
    shortcut_weights_need_normalization=False,
    crashing_sections={"lstm": "or reads out of bounds after"},
    undecoded_heads=("Gaussian_yolo", "region"),
    is_strict=True,
)

FORKS: dict[DialectName, Fork] = {
    "pjreddie": PJREDDIE,
    "pjreddie-gpu": PJREDDIE,
    "alexeyab": ALEXEYAB,
    "hank-ai": HANK_AI,
}


def other_fork(fork: Fork) -> Fork:
    """The one to name for a section, key or activation that this one lacks."""
    return PJREDDIE if fork is ALEXEYAB else ALEXEYAB
