"""One rule for each kind of section: from its keys and its input to its shape, options and tensors."""

from collections.abc import Callable

from conformance.frameworks.darknet.cfg.rules import elementwise, heads, merging, recurrent, spatial, weighted
from conformance.frameworks.darknet.cfg.rules.site import Plan, Site

RULES: dict[str, Callable[[Site], Plan]] = {
    "activation": elementwise.activation,
    "avgpool": spatial.avgpool,
    "batchnorm": weighted.batchnorm,
    "connected": weighted.connected,
    "contrastive": heads.contrastive,
    "conv_lstm": recurrent.conv_lstm,
    "convolutional": weighted.convolutional,
    "cost": elementwise.cost,
    "crnn": recurrent.crnn,
    "crop": spatial.crop,
    "deconvolutional": weighted.deconvolutional,
    "detection": heads.detection,
    "dropout": elementwise.passing,
    "empty": elementwise.passing,
    "Gaussian_yolo": heads.yolo,
    "gru": recurrent.gru,
    "history": recurrent.history,
    "implicit": weighted.implicit,
    "iseg": heads.iseg,
    "l2norm": elementwise.l2norm,
    "local": weighted.local,
    "local_avgpool": spatial.pool,
    "logistic": elementwise.logistic,
    "lstm": recurrent.lstm,
    "maxpool": spatial.pool,
    "normalization": elementwise.normalization,
    "region": heads.region,
    "reorg": spatial.reorg,
    "reorg3d": spatial.reorg,
    "rnn": recurrent.rnn,
    "route": merging.route,
    "sam": merging.product,
    "scale_channels": merging.product,
    "shortcut": merging.shortcut,
    "softmax": elementwise.softmax,
    "upsample": spatial.upsample,
    "yolo": heads.yolo,
}
