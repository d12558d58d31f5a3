"""Layers that apply learnt weights to one input."""

from collections.abc import Container

from conformance.frameworks.darknet.cfg.network import Tensor, image
from conformance.frameworks.darknet.cfg.reader import SectionReader
from conformance.frameworks.darknet.cfg.rules.site import Plan, Site
from conformance.frameworks.darknet.cfg.rules.windows import blur, blur_kind, side_padding, slide

STATISTICS = ("scales", "rolling_mean", "rolling_variance")


def convolution_tensors(filters: int, weights: tuple[int, ...], normalized: bool) -> tuple[Tensor, ...]:
    return (Tensor("biases", (filters,)), *_statistics(filters, normalized), Tensor("weights", weights))


def connected_tensors(inputs: int, outputs: int, normalized: bool) -> tuple[Tensor, ...]:
    weights = Tensor("weights", (outputs, inputs))
    return (Tensor("biases", (outputs,)), weights, *_statistics(outputs, normalized))


def group_count(cfg: SectionReader, xnor: bool, *depths: int) -> int:
    groups = cfg.integer("groups", 1, least=1)
    if xnor and groups > 1 and cfg.fork.xnor_drops_groups:
        cfg.warn(f"groups is ignored: {cfg.fork.name} has no groups under xnor", "groups")
        return 1
    if groups > min(depths):
        raise cfg.error(f"cannot split {min(depths)} channels into {groups} groups", "groups")
    return groups


def convolutional(site: Site) -> Plan:
    cfg = site.cfg
    channels, _, _ = site.image()
    filters = cfg.integer("filters", 1, least=1)
    size = cfg.integer("size", 1, least=1)
    stride = cfg.integer("stride", 1, least=1)
    stride_y, stride_x = (max(cfg.integer(key, 0), 0) or stride for key in ("stride_y", "stride_x"))
    padding = side_padding(cfg, size)
    dilation = cfg.integer("dilation", 1, least=1) if size > 1 else 1
    xnor = cfg.flag("xnor")
    groups = group_count(cfg, xnor, channels, filters)
    antialiasing = blur_kind(cfg)

    strides = (1, 1) if antialiasing else (stride_y, stride_x)
    output = slide(cfg, site.input, filters, size, strides, 2 * padding)
    normalized = cfg.flag("batch_normalize") or cfg.flag("cbn")
    parameters = convolution_tensors(filters, (filters, channels // groups, size, size), normalized)
    options = cfg.known(
        stride=stride,
        stride_x=stride_x,
        stride_y=stride_y,
        padding=padding,
        dilation=dilation,
        groups=groups,
        activation=cfg.activation("logistic"),
        xnor=xnor,
        antialiasing=antialiasing,
    )
    if cfg.flag("binary") and site.arithmetic.binary_works:
        options["binary"] = True

    _warn_of_idle_keys(cfg, groups, options)
    if size == 1:
        _warn_of_pointwise_shortcut(cfg, strides, padding)
    if dilation > 1 and 2 * padding != size - 1:
        cfg.warn(f"darknet sizes the output, {output}, as if there were no dilation", "dilation")
    refusal = None
    if channels % groups or filters % groups:
        reason = f"groups={groups} does not divide {channels} channels and {filters} filters"
        refusal = site.undefined(f"{reason}; darknet misaligns them", "groups")
    return Plan(
        output,
        options,
        parameters,
        blurred=blur(cfg, output, antialiasing, (stride_y, stride_x)),
        share_index=_shared_layer(site, parameters),
        refusal=refusal,
    )


def deconvolutional(site: Site) -> Plan:
    cfg = site.cfg
    channels, height, width = site.image()
    filters = cfg.integer("filters", 1, least=1)
    size = cfg.integer("size", 1, least=1)
    stride = cfg.integer("stride", 1, least=1)
    padding = side_padding(cfg, size)
    rows, columns = ((length - 1) * stride + size - 2 * padding for length in (height, width))
    return Plan(
        image(filters, rows, columns),
        {"stride": stride, "padding": padding, "activation": cfg.activation("logistic")},
        convolution_tensors(filters, (channels, filters, size, size), cfg.flag("batch_normalize")),
    )


def local(site: Site) -> Plan:
    cfg = site.cfg
    channels, height, width = site.image()
    filters = cfg.integer("filters", 1, least=1)
    size = cfg.integer("size", 1, least=1)
    stride = cfg.integer("stride", 1, least=1)
    pad = cfg.integer("pad", 0, least=0)
    output = slide(cfg, site.input, filters, size, (stride, stride), size - 1 if pad else 0)
    _, rows, columns = output.shape
    windows = tuple((length + 2 * pad - size) // stride + 1 for length in (height, width))
    if pad and windows != (rows, columns):
        message = f"[local] pads by {pad} but sizes its output as if size were {2 * pad + 1}"
        cfg.warn(f"{message}, so darknet mixes up its windows", "pad")
    weights = Tensor("weights", (rows, columns, filters, channels, size, size))
    options = cfg.known(stride=stride, pad=pad, activation=cfg.activation("logistic"))
    return Plan(output, options, (Tensor("biases", output.shape), weights))


def connected(site: Site) -> Plan:
    outputs = site.cfg.integer("output", 1, least=1)
    parameters = connected_tensors(site.input.size, outputs, site.cfg.flag("batch_normalize"))
    return Plan(image(outputs, 1, 1), {"activation": site.cfg.activation("logistic")}, parameters)


def batchnorm(site: Site) -> Plan:
    channels, height, width = site.image()
    parameters = tuple(Tensor(name, (channels,)) for name in site.cfg.fork.batchnorm_tensors)
    return Plan(image(channels, height, width), parameters=parameters)


def implicit(site: Site) -> Plan:
    """A stored constant. Its source, the previous layer, only sets the batch."""
    filters = site.cfg.integer("filters", 128, least=1)
    output = image(filters, site.cfg.integer("atoms", 1, least=1), 1)
    return Plan(output, parameters=(Tensor("weights", output.shape),))


def _statistics(channels: int, normalized: bool) -> tuple[Tensor, ...]:
    return tuple(Tensor(name, (channels,)) for name in STATISTICS if normalized)


def _warn_of_idle_keys(cfg: SectionReader, groups: int, followed: Container[str]) -> None:
    for key in ("binary", "coordconv"):
        if cfg.flag(key) and key not in followed:
            cfg.warn(f"{key} has no effect in darknet's CPU code", key)
    if groups > 1 and cfg.flag("flipped") and not cfg.fork.flips_groups:
        cfg.warn(f"flipped with groups makes {cfg.fork.name} write out of bounds while loading", "flipped")


def _warn_of_pointwise_shortcut(cfg: SectionReader, strides: tuple[int, int], padding: int) -> None:
    """darknet takes a 1×1 convolution's input as it lies in memory, even when it should not."""
    if cfg.fork.pointwise_heeds_stride_x and strides[1] > 1:
        return
    if padding:
        cfg.warn("a 1x1 convolution with padding makes darknet read out of bounds", "padding")
    elif max(strides) > 1:
        message = f"a 1x1 convolution with stride {max(strides)} does not subsample in {cfg.fork.name}"
        key = "stride_y" if cfg.text("stride_y") else "stride"
        cfg.warn(f"{message}: it reads the first values of its input instead", key)


def _shared_layer(site: Site, parameters: tuple[Tensor, ...]) -> int | None:
    if site.cfg.text("share_index") is None:
        return None
    owner = site.layer_at("share_index", site.cfg.integer("share_index", 0))
    if owner.type != "convolutional" or not set(parameters) <= set(owner.parameters):
        message = f"cannot share layer {owner.index}: it is not a convolution with the same tensors"
        raise site.cfg.error(message, "share_index")
    return owner.index
