"""Layers without weights that pool, move or resample an image."""

from conformance.frameworks.darknet.cfg.network import SHAPELESS, Extent, image
from conformance.frameworks.darknet.cfg.numbers import to_float32
from conformance.frameworks.darknet.cfg.rules.site import Plan, Site
from conformance.frameworks.darknet.cfg.rules.windows import blur, blur_kind, slide


def pool(site: Site) -> Plan:
    cfg = site.cfg
    channels, height, width = site.image()
    stride = cfg.integer("stride", 1, least=1)
    stride_y, stride_x = (cfg.integer(key, stride, least=1) for key in ("stride_y", "stride_x"))
    size = cfg.integer("size", stride, least=1)
    padding = cfg.integer("padding", size - 1, least=0)
    across_channels = cfg.flag("maxpool_depth")
    out_channels = cfg.integer("out_channels", 1, least=1) if across_channels else 1
    antialiasing = blur_kind(cfg)
    options = cfg.known(
        size=size,
        stride=stride,
        stride_x=stride_x,
        stride_y=stride_y,
        padding=padding,
        maxpool_depth=across_channels,
        out_channels=out_channels,
        antialiasing=antialiasing,
    )
    refusal = None
    if across_channels:
        output = image(out_channels, height, width)
        if antialiasing:
            refusal = site.undefined(
                "maxpool_depth skips the blur that the next layer expects", "antialiasing"
            )
    else:
        output = slide(
            cfg, site.input, channels, size, (1, 1) if antialiasing else (stride_y, stride_x), padding
        )
        if padding // 2 >= size:
            cfg.warn(f"padding={padding} leaves windows of size {size} wholly outside the image", "padding")
    blurred = blur(cfg, output, antialiasing, (stride_y, stride_x))
    return Plan(output, options, blurred=blurred, refusal=refusal)


def avgpool(site: Site) -> Plan:
    channels, _, _ = site.image()
    return Plan(image(channels, 1, 1))


def upsample(site: Site) -> Plan:
    cfg = site.cfg
    channels, height, width = site.image()
    stride = cfg.integer("stride", 2)
    options = cfg.known(stride=stride, scale=cfg.real("scale", 1))
    if stride >= 0:
        return Plan(image(channels, height * stride, width * stride), options)
    if height % stride or width % stride:
        cfg.warn(f"stride={stride} does not divide {height}x{width}; darknet shears the image", "stride")
    return Plan(image(channels, height // -stride, width // -stride), options)


def reorg(site: Site) -> Plan:
    cfg = site.cfg
    channels, height, width = site.image()
    stride = cfg.integer("stride", 1, least=1)
    reverse, flatten = cfg.flag("reverse"), cfg.flag("flatten")
    extra = cfg.integer("extra", 0, least=0)
    options = cfg.known(stride=stride, reverse=reverse, flatten=flatten, extra=extra)
    if extra:
        overrun = site.undefined("flatten with extra reads out of bounds", "extra") if flatten else None
        return Plan(Extent(SHAPELESS, site.input.size + extra), options, refusal=overrun)
    if reverse:
        output = image(channels // stride**2, height * stride, width * stride)
    else:
        output = image(channels * stride**2, height // stride, width // stride)
    # In both directions [reorg] splits its input's channels, and [reorg3d] its output's.
    split = channels if cfg.section.name == "reorg" else output.shape[0]
    refusal = None
    if output.size != site.input.size or (split % stride**2 and not flatten):
        reason = f"stride={stride} does not divide the input, {site.input}"
        refusal = site.undefined(f"{reason}; darknet crashes, goes out of bounds or drops values", "stride")
    return Plan(output, options, refusal=refusal)


def crop(site: Site) -> Plan:
    cfg = site.cfg
    channels, height, width = site.image()
    rows, columns = (cfg.integer(key, 1, least=1) for key in ("crop_height", "crop_width"))
    if site.before_resizing:
        # darknet keeps one ratio, the heights', for both axes.
        ratio = to_float32(rows / site.before_resizing.input_shapes[0][1])
        rows, columns = (int(to_float32(ratio * length)) for length in (height, width))
    refusal = None
    if rows > height or columns > width:
        refusal = site.undefined(f"cropping {rows}x{columns} from {height}x{width} reads out of bounds")
    options = cfg.known(crop_height=rows, crop_width=columns, noadjust=cfg.flag("noadjust"))
    return Plan(image(channels, rows, columns), options, refusal=refusal)
