"""Detection heads."""

from conformance.frameworks.darknet.cfg.network import SHAPELESS, Extent, Option, image
from conformance.frameworks.darknet.cfg.reader import MAX_LIST_LENGTH, SectionReader
from conformance.frameworks.darknet.cfg.rules.elementwise import tree_option
from conformance.frameworks.darknet.cfg.rules.site import Plan, Site

_BOX_FIELDS = {"yolo": 4, "Gaussian_yolo": 8}
_DEFAULT_ANCHOR = 0.5
_NMS_KINDS = ("default", "greedynms", "diounms", "cornersnms")
_YOLO_POINTS = ("center", "left_top", "right_bottom")


def yolo(site: Site) -> Plan:
    cfg = site.cfg
    classes = cfg.integer("classes", 20, least=0)
    num = _anchor_count(cfg)
    comments = cfg.fork.yolo_lists_take_comments
    mask = cfg.integers("mask", comments=comments) or tuple(range(num))
    if not all(0 <= anchor < num for anchor in mask):
        cfg.warn(f"mask names an anchor outside num={num}; darknet reads out of bounds for its boxes", "mask")
    output = _grid(site, len(mask), classes, _BOX_FIELDS[cfg.section.name])
    options = cfg.known(
        classes=classes, scale_x_y=cfg.real("scale_x_y", 1), new_coords=cfg.flag("new_coords")
    )
    decoding = cfg.known(
        anchors=_anchors(cfg, num, comments),
        mask=mask,
        nms_kind=cfg.choice("nms_kind", "default", _NMS_KINDS, "default"),
        beta_nms=cfg.real("beta_nms", 0.6),
        yolo_point=cfg.choice("yolo_point", "center", _YOLO_POINTS, "center"),
    )
    return Plan(output, options, decoding=decoding)


def region(site: Site) -> Plan:
    cfg = site.cfg
    classes = cfg.integer("classes", 20, least=0)
    coords = cfg.integer("coords", 4, least=0)
    num = _anchor_count(cfg)
    output = _grid(site, num, classes, coords)
    tree, refusal = tree_option(site, classes)
    if tree and not cfg.fork.region_tree_works:
        cfg.warn(f"a [region] with a tree gives NaN in {cfg.fork.name}'s CPU code", "tree")
    options = cfg.known(
        classes=classes, coords=coords, softmax=cfg.flag("softmax"), background=cfg.flag("background")
    )
    return Plan(output, options | tree, decoding={"anchors": _anchors(cfg, num)}, refusal=refusal)


def detection(site: Site) -> Plan:
    cfg = site.cfg
    classes, coords, num = (cfg.integer(key, 1, least=0) for key in ("classes", "coords", "num"))
    side = cfg.integer("side", 7, least=1)
    needed = side * side * ((1 + coords) * num + classes)
    if needed != site.input.size:
        raise cfg.error(
            f"needs side * side * ((1 + coords) * num + classes) = {needed} inputs, not {site.input.size}"
        )
    options = cfg.known(classes=classes, side=side, softmax=cfg.flag("softmax"))
    decoding: dict[str, Option] = {"num": num, "coords": coords, "sqrt": cfg.flag("sqrt")}
    return Plan(Extent(SHAPELESS, needed), options, decoding=decoding)


def iseg(site: Site) -> Plan:
    channels, height, width = site.image()
    classes, ids = site.cfg.integer("classes", 20, least=0), site.cfg.integer("ids", 32, least=0)
    if classes + ids != channels:
        raise site.cfg.error(f"needs classes + ids = {classes + ids} channels, not {channels}")
    return Plan(image(channels, height, width), {"classes": classes, "ids": ids})


def contrastive(site: Site) -> Plan:
    written = site.cfg.integer("yolo_layer", 0)
    if not written or site.layer_at("yolo_layer", written).type != "yolo":
        site.cfg.warn(f"{site.cfg.fork.name} crashes unless yolo_layer names a [yolo] layer", "yolo_layer")
    return Plan(Extent(SHAPELESS, site.input.size), refusal="[contrastive] is parsed for its shape only")


def _grid(site: Site, anchors: int, classes: int, box_fields: int) -> Extent:
    channels, height, width = site.image()
    needed = anchors * (classes + box_fields + 1)
    if channels != needed:
        formula = f"{anchors} anchors * ({classes} classes + {box_fields + 1})"
        raise site.cfg.error(f"needs {formula} = {needed} channels, but its input has {channels}")
    return image(channels, height, width)


def _anchor_count(cfg: SectionReader) -> int:
    num = cfg.integer("num", 1, least=1)
    if num > MAX_LIST_LENGTH:
        raise cfg.error(f"num is above the limit of {MAX_LIST_LENGTH:,} anchors", "num")
    return num


def _anchors(cfg: SectionReader, num: int, comments: bool = False) -> tuple[float, ...]:
    """Widths and heights in turn, for `num` anchors."""
    given = cfg.reals("anchors", comments=comments)
    missing = 2 * num - len(given)
    if given and missing:
        effect = f"the rest are {_DEFAULT_ANCHOR}" if missing > 0 else "darknet drops the rest or overruns"
        cfg.warn(f"anchors has {len(given)} values where num={num} needs {2 * num}; {effect}", "anchors")
    return (given + (_DEFAULT_ANCHOR,) * missing)[: 2 * num]
