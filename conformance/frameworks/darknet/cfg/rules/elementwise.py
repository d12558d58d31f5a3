"""Layers without weights that keep the size of their input."""

from conformance.frameworks.darknet.cfg.network import SHAPELESS, Extent, Option, image
from conformance.frameworks.darknet.cfg.rules.site import Plan, Site
from conformance.wording import quote


def activation(site: Site) -> Plan:
    return Plan(site.input, {"activation": site.cfg.activation("linear")})


def logistic(site: Site) -> Plan:
    return Plan(site.input)


def l2norm(site: Site) -> Plan:
    if site.input.shape == SHAPELESS:
        site.cfg.warn("[l2norm] does nothing here, since its input has no shape")
    return Plan(site.input)


def passing(site: Site) -> Plan:
    if not site.earlier:
        site.cfg.warn(f"[{site.cfg.section.name}] as the first layer makes darknet read out of bounds")
    return Plan(site.input)


def normalization(site: Site) -> Plan:
    cfg = site.cfg
    channels, height, width = site.image()
    size = cfg.integer("size", 5, least=1)
    if channels < size // 2:
        cfg.warn(f"size={size} over only {channels} channels makes darknet read out of bounds", "size")
    options = cfg.known(
        size=size, alpha=cfg.real("alpha", 1e-4), beta=cfg.real("beta", 0.75), kappa=cfg.real("kappa", 1)
    )
    return Plan(image(channels, height, width), options)


def softmax(site: Site) -> Plan:
    cfg = site.cfg
    groups = cfg.integer("groups", 1, least=1)
    if site.input.size % groups:
        raise cfg.error(f"cannot split {site.input.size} values into {groups} groups", "groups")
    tree, refusal = tree_option(site, site.input.size)
    if cfg.real("spatial", 0) and not site.arithmetic.spatial_softmax_races:
        cfg.warn("spatial has no effect in darknet's CPU code", "spatial")
    elif cfg.real("spatial", 0) and not tree:
        groups = site.input.size  # right for one channel, where each value is alone in its softmax
        if site.input.shape[0] != 1:
            reason = "under spatial the GPU's threads overwrite one another and run past the output"
            refusal = site.undefined(reason, "spatial")
    options = cfg.known(groups=groups, temperature=cfg.real("temperature", 1)) | tree
    return Plan(Extent(SHAPELESS, site.input.size), options, refusal=refusal)


def cost(site: Site) -> Plan:
    cfg = site.cfg
    options = cfg.known(
        type=cfg.choice("type", "sse", cfg.fork.cost_types, "sse"),
        scale=cfg.real("scale", 1),
        noobj=cfg.real("noobj", 1),
        ratio=cfg.real("ratio", 0),
        thresh=cfg.real("thresh", 0),
        smooth=cfg.real("smooth", 0),
    )
    return Plan(Extent(SHAPELESS, site.input.size), options)


def tree_option(site: Site, classes: int) -> tuple[dict[str, Option], str | None]:
    """The `tree` option, if the section has one, and the refusal if it is of no use."""
    name = site.cfg.text("tree")
    if name is None:
        return {}, None
    tree = site.trees.read(name)
    if tree is None:
        reason = f"cannot read the tree file {quote(name)} (a path loses its blanks); darknet would crash"
        return {}, site.undefined(reason, "tree")
    if tree.warning:
        site.cfg.warn(f"in the tree file, {tree.warning}", "tree")
    sizes = tree.group_sizes
    if sum(sizes) > classes:
        return {}, site.undefined(f"the tree has {sum(sizes)} classes, the layer only {classes}", "tree")
    if sum(sizes) < classes:
        site.cfg.warn(f"the tree covers only {sum(sizes)} of the layer's {classes} classes", "tree")
    return {"tree": sizes}, None
