"""A layer from its section: the rule for its type, plus the options that every layer has."""

from conformance.frameworks.darknet.cfg.network import NETWORK_INPUT, Layer, Tensor
from conformance.frameworks.darknet.cfg.numbers import INT_MAX
from conformance.frameworks.darknet.cfg.rules import RULES
from conformance.frameworks.darknet.cfg.rules.site import Plan, Site
from conformance.frameworks.darknet.cfg.rules.weighted import STATISTICS

_FILTER_AXIS = {"convolutional": 0, "deconvolutional": 1}


def build_layer(site: Site) -> Layer:
    cfg = site.cfg
    kind = cfg.section.name
    plan = RULES[kind](site)
    _check_sizes(site, plan)
    if kind in cfg.fork.crashing_sections:
        cfg.warn(f"{cfg.fork.name} crashes {cfg.fork.crashing_sections[kind]} [{kind}]")
    if kind in cfg.fork.undecoded_heads:
        cfg.warn(f"{cfg.fork.name} runs [{kind}], but its detector decodes no boxes from it")

    sources = plan.sources or (site.previous,)
    inputs = [site.input if index == NETWORK_INPUT else site.earlier[index].result for index in sources]
    tensors = _loaded_tensors(site, plan)
    return Layer(
        index=len(site.earlier),
        type=kind,
        line=cfg.section.line,
        sources=sources,
        input_shapes=tuple(extent.array_shape for extent in inputs),
        shape=plan.output.shape,
        outputs=plan.output.size,
        result=plan.blurred or plan.output,
        options=plan.options,
        parameters=plan.parameters,
        tensors=tensors,
        decoding=plan.decoding,
        refusal=plan.refusal or _refusal_of_random_weights(site, plan, tensors),
        share_index=plan.share_index,
        flipped=cfg.flag("flipped"),
        truth=cfg.flag("truth"),
    )


def _check_sizes(site: Site, plan: Plan) -> None:
    if plan.output.size < 1 or min(plan.output.shape) < 0:
        shape = "x".join(map(str, plan.output.shape))
        raise site.cfg.error(f"turns its input, {site.input}, into the impossible shape {shape}")
    largest = max([plan.output.size, *(tensor.size for tensor in plan.parameters)])
    if largest > INT_MAX:
        raise site.cfg.error(
            f"needs a tensor of {largest:,} values; the limit, as in darknet, is {INT_MAX:,}"
        )


def _loaded_tensors(site: Site, plan: Plan) -> tuple[Tensor, ...]:
    cfg = site.cfg
    tensors = plan.parameters
    if plan.share_index is not None or cfg.flag("dontload"):
        return ()
    # The flag does not reach a [batchnorm], nor a recurrent layer's sublayers, whose names have a prefix.
    if cfg.flag("dontloadscales") and cfg.section.name != "batchnorm":
        tensors = tuple(tensor for tensor in tensors if tensor.name not in STATISTICS)
        if tensors != plan.parameters:
            cfg.warn("dontloadscales leaves the variances at 0, which inference divides by", "dontloadscales")
    loaded, filters = cfg.integer("numload", 0, least=0), plan.output.shape[0]
    if cfg.section.name not in _FILTER_AXIS or loaded in (0, filters):
        return tensors
    if loaded > filters:
        raise cfg.error(f"numload={loaded} is more than its {filters} filters", "numload")
    return tuple(_first_filters(tensor, _FILTER_AXIS[cfg.section.name], loaded) for tensor in tensors)


def _first_filters(tensor: Tensor, weights_axis: int, filters: int) -> Tensor:
    shape = list(tensor.shape)
    shape[weights_axis if tensor.name == "weights" else 0] = filters
    return Tensor(tensor.name, tuple(shape))


def _refusal_of_random_weights(site: Site, plan: Plan, loaded: tuple[Tensor, ...]) -> str | None:
    if plan.share_index is not None:
        return None
    unloaded = set(plan.parameters) - set(loaded)
    # A shortcut's weights start at 1.
    if site.cfg.section.name == "shortcut" or not any(name.endswith("weights") for name, _ in unloaded):
        return None
    key = "dontload" if site.cfg.flag("dontload") else "numload"
    return site.undefined(f"{key} leaves weights of this layer at darknet's random initial values", key)
