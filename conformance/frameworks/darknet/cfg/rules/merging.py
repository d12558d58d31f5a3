"""Layers that read other layers than the previous one."""

from math import prod

from conformance.frameworks.darknet.cfg.network import SHAPELESS, Extent, Layer, Shape, Tensor, image
from conformance.frameworks.darknet.cfg.rules.site import Plan, Site
from conformance.wording import quote

_WEIGHTS_TYPES = ("none", "per_feature", "per_layer", "per_channel")
_NORMALIZATIONS = {"relu": "relu", "avg_relu": "relu", "softmax": "softmax"}


def route(site: Site) -> Plan:
    cfg = site.cfg
    sources = _named_layers(site, "layers", several=True)
    groups = cfg.integer("groups", 1, least=1)
    group_id = cfg.integer("group_id", 0, least=0)
    if group_id >= groups:
        raise cfg.error(f"group_id={group_id} is not one of {groups} groups, counted from 0", "group_id")
    _, height, width = sources[0].shape
    if all(source.shape[1:] == (height, width) for source in sources):
        shape = (sum(source.shape[0] for source in sources) // groups, height, width)
    else:
        shape = SHAPELESS
        sizes = ", ".join(dict.fromkeys(str(source.result) for source in sources))
        cfg.warn(f"the layers differ in height or width ({sizes}), so the result has no shape", "layers")
    refusal = _refusal_of_blurred(site, "layers", sources)
    if any((source.shape[0] or source.outputs) % groups for source in sources):
        refusal = site.undefined(f"groups={groups} does not divide the channels of every layer", "groups")
    return Plan(
        Extent(shape, sum(source.outputs for source in sources) // groups),
        cfg.known(groups=groups, group_id=group_id),
        sources=tuple(source.index for source in sources),
        refusal=refusal,
    )


def shortcut(site: Site) -> Plan:
    cfg = site.cfg
    shape = site.image()
    added = _named_layers(site, "from", several=cfg.fork.shortcut_takes_a_list)
    refusal = _refusal_of_blurred(site, "from", added)
    for source in added:
        refusal = _check_addend(site, shape, source) or refusal
    parameters, normalization = _shortcut_weights(site, len(added) + 1, shape[0])
    if len(added) == 1 and not parameters and not cfg.fork.shortcut_resamples:
        _warn_of_overread(site, shape, added[0])
    options = cfg.known(
        activation=cfg.activation("linear"),
        alpha=cfg.real("alpha", 1),
        beta=cfg.real("beta", 1),
        weights_normalization=normalization,
    )
    sources = (site.previous, *(source.index for source in added))
    return Plan(image(*shape), options, parameters, sources, refusal=refusal)


def product(site: Site) -> Plan:
    """[sam] and [scale_channels]: an earlier layer times the previous one."""
    cfg = site.cfg
    (source,) = _named_layers(site, "from", several=False)
    channels, height, width = source.shape
    scale_wh = cfg.flag("scale_wh")
    factor_shapes = {
        "sam": source.shape,
        "scale_channels": (1, height, width) if scale_wh else (channels, 1, 1),
    }
    needed = factor_shapes[cfg.section.name]
    if site.image() != needed:
        message = (
            f"needs a previous layer of {image(*needed)} to scale layer {source.index}, not {site.input}"
        )
        raise cfg.error(message, "from")
    return Plan(
        image(channels, height, width),
        cfg.known(activation=cfg.activation("linear"), scale_wh=scale_wh),
        sources=(site.previous, source.index),
        refusal=_refusal_of_blurred(site, "from", [source]),
    )


def _named_layers(site: Site, key: str, *, several: bool) -> list[Layer]:
    if site.cfg.text(key) is None:
        raise site.cfg.error(f"needs {key}=")
    written = site.cfg.integers(key) if several else (site.cfg.integer(key, 0),)
    return [site.layer_at(key, index) for index in written]


def _refusal_of_blurred(site: Site, key: str, sources: list[Layer]) -> str | None:
    for source in sources:
        if source.result.size != source.outputs:
            reason = (
                f"layer {source.index} is antialiased, but darknet reads it here at its size before the blur"
            )
            return site.undefined(reason, key)
    return None


def _check_addend(site: Site, shape: Shape, source: Layer) -> str | None:
    (_, height, width), (_, other_height, other_width) = shape, source.shape
    if (height, width) == (other_height, other_width):
        return None
    mismatch = f"cannot add layer {source.index}, {source.result}, to {site.input}"
    if not site.cfg.fork.shortcut_resamples or source.shape == SHAPELESS:
        raise site.cfg.error(f"{mismatch}: {site.cfg.fork.name} needs equal heights and widths", "from")
    if (height // other_height, other_height // height) != (width // other_width, other_width // width):
        return site.undefined(f"darknet aborts: it {mismatch}, as the axes differ by unequal ratios", "from")
    return None


def _warn_of_overread(site: Site, shape: Shape, source: Layer) -> None:
    # The fork picks its plain sum by the shape of the source's input, where it means the output.
    compares_input = source.type not in ("route", "dropout")
    if compares_input and source.input_shapes[0] == shape and source.outputs < prod(shape):
        message = f"layer {source.index} has fewer channels than it reads, which makes {site.cfg.fork.name}"
        site.cfg.warn(f"{message} read out of bounds here", "from")


def _shortcut_weights(site: Site, addends: int, channels: int) -> tuple[tuple[Tensor, ...], str]:
    cfg = site.cfg
    kind = cfg.text("weights_type") or "none"
    if kind not in _WEIGHTS_TYPES:
        raise cfg.error(
            f"weights_type is none, per_feature or per_channel, not {quote(kind)}", "weights_type"
        )
    if kind == "none":
        return (), "none"
    normalization = cfg.text("weights_normalization") or "none"
    if normalization not in _NORMALIZATIONS and cfg.fork.shortcut_weights_need_normalization:
        message = f"{cfg.fork.name} stops here: weights need a weights_normalization of relu or softmax"
        if normalization != "none":
            raise cfg.error(f"{message}, not {quote(normalization)}", "weights_normalization")
        cfg.warn(message, "weights_type")
    shape = (addends, channels) if kind == "per_channel" else (addends,)
    return (Tensor("weights", shape),), _NORMALIZATIONS.get(normalization, "none")
