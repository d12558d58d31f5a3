"""Heads, boxes, suppression and images."""

import math
from collections.abc import Callable
from dataclasses import replace

from conformance.frameworks.darknet.designs import CUDA, FORK, NONFINITE, in_fork
from conformance.spec.design import Design, Extent, Settings, each, elements

_Fit = Callable[[Extent, Settings], Settings | None]


def _grids(*sizes: tuple[int, int, int, int]) -> tuple[Extent, ...]:
    """Each is the batch, the classes where no path fixes them, the height and the width."""
    return tuple(Extent(batch, classes, 1, height, width) for batch, classes, height, width in sizes)


# The usual class counts, and the size's own. `count` is that of the anchors.
_OWN_CLASSES: Settings = {"classes": None}
_CLASSES = [*each(classes=[80, 1]), _OWN_CLASSES, *each(classes=[20, 3, 2])]
_ANCHOR_COUNTS = each(count=[1, 4, 9])
_GRIDS = _grids(
    (1, 16, 4, 4), (3, 19, 3, 7), (1, 4, 13, 13), (2, 11, 2, 16), (1, 91, 5, 3), (8, 8, 2, 4), (1, 7, 3, 35)
)
_LARGE_GRIDS = _grids(
    (2, 19, 19, 33), (1, 1, 67, 69), (1, 264, 7, 9), (1, 1, 2, 1031), (1, 1, 1031, 2), (259, 3, 3, 5)
)
_LONG_GRIDS = _grids((1, 1, 151, 149), (1, 4099, 2, 3), (4099, 1, 1, 2), (1, 1, 1, 4099), (1, 1, 4099, 1))
_ONE_PLANE = (Extent(1, 1, 1, 259, 263), _OWN_CLASSES, {"count": 1})
_REAL_GRIDS = [(Extent(1, 80, 1, side, side), _CLASSES[0]) for side in (13, 26, 76)]


def _fit_head(box_fields: int, anchors: int = 3) -> _Fit:
    def fit(extent: Extent, settings: Settings) -> Settings | None:
        settings = {**settings, "classes": settings["classes"] or extent.channels}
        channels = settings.pop("count", anchors) * (
            box_fields + settings.get("coords", 4) - 4 + settings["classes"]
        )
        if settings.pop("in_tree", False):
            settings["tree"] = tuple(filter(None, [settings["classes"] // 2, settings["classes"] // 4, 1]))
        return settings | {"shape": extent._replace(channels=channels).shape}

    return fit


_STRETCHED = [{}, {**FORK, "scale_x_y": 1.1}]
_NEW_COORDS = in_fork([{"new_coords": True, "scale_x_y": 2.0}, {"new_coords": True}])
YOLO = Design(
    paths=[_CLASSES, [*_STRETCHED, *_NEW_COORDS]],
    extras=_ANCHOR_COUNTS,
    data=each(values=[None, "sweep"]),
    hazards=[{"values": "saturating"}, *NONFINITE],
    fit=_fit_head(5),
    small=_GRIDS,
    large=_LARGE_GRIDS,
    largest=(),
    real=[
        *((extent, _OWN_CLASSES) for extent in _LONG_GRIDS),
        _ONE_PLANE,
        *_REAL_GRIDS,
        (Extent(2, 80, 1, 19, 19), _CLASSES[0]),
        (Extent(1, 20, 1, 52, 52), _CLASSES[3]),
    ],
)
GAUSSIAN_YOLO = replace(
    YOLO,
    paths=[_CLASSES, in_fork(_STRETCHED)],
    fit=_fit_head(9),
    small_cases=3,
    large_cases=1,
    hazards=YOLO.hazards[:1],
    real=[*YOLO.real[:8], (Extent(1, 10, 1, 64, 64), _OWN_CLASSES)],
)
REGION = replace(
    YOLO,
    paths=[_CLASSES[:4], each(softmax=[True, None]), [{}, FORK]],
    extras=[
        *_ANCHOR_COUNTS[:2],
        {"in_tree": True},
        *({**one, "dialect": "pjreddie"} for one in ({"background": True}, {"coords": 6})),
    ],
    rare=[CUDA],
    data=each(values=[None, "spikes"]),
    hazards=each(values=["saturating", "offset"]),
    fit=_fit_head(5, anchors=5),
    real=[*YOLO.real[1:7], (Extent(1, 20, 1, 19, 19), _CLASSES[3]), (Extent(1, 80, 1, 52, 52), _CLASSES[0])],
)


def _fit_detection(extent: Extent, settings: Settings) -> Settings | None:
    side, classes = math.isqrt(extent.height * extent.width), extent.channels
    return {
        **settings,
        "classes": classes,
        "side": side,
        "shape": (extent.batch, side * side * (classes + 10), 1, 1),
    }


DETECTION = Design(
    data=each(values=[None, "sweep"]),
    hazards=each(values=["saturating"]),
    fit=_fit_detection,
    small=_grids((1, 20, 7, 7), (3, 19, 3, 3), (2, 80, 4, 4), (8, 1, 9, 9)),
    large=_grids((64, 20, 7, 7), (1, 1031, 7, 7), (1, 3, 67, 67)),
    largest=(),
)
ISEG = Design(
    fit=lambda extent, settings: {
        "classes": extent.channels,
        "ids": extent.filters,
        "shape": extent._replace(channels=extent.channels + extent.filters).shape,
    },
    large_cases=1,
    largest=(),
)

# YOLOv3's, and YOLOv2's in cells.
_ANCHORS = (10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326)
_REGION_ANCHORS = (0.57, 0.68, 1.87, 2.06, 3.34, 5.47, 7.88, 3.53, 9.77, 9.17)
_MASKS = {1: (1,), 3: (1, 2, 3), 4: (4, 0, 5, 2), 9: tuple(range(9))}
# As the width and height of the image. The network's are 32 or 8 times the grid's.
_VIEWS = [
    {},
    {"image_width": 1920, "image_height": 1080, "letter_box": True, "relative": False},
    {**FORK, "image_width": 1280, "image_height": 720, "relative": False},
    {"image_width": 375, "image_height": 500, "letter_box": True},
]


def _fit_boxes(*, has_mask: bool) -> _Fit:
    def fit(extent: Extent, settings: Settings) -> Settings | None:
        settings = {**settings, "classes": settings["classes"] or extent.channels}
        count, cell = settings.pop("count", 3 if has_mask else 5), 8 if min(extent[3:]) > 32 else 32
        anchors = (
            {"anchors": tuple(map(float, _ANCHORS[: 2 * max(_MASKS[count]) + 2])), "mask": _MASKS[count]}
            if has_mask
            else {"anchors": _REGION_ANCHORS[: 2 * count]}
        )
        if settings.get("softmax") and settings["thresh"] * settings["classes"] > 2:
            settings["values"] = "wide"  # or no class would have a share above the threshold
        net = {"net_height": cell * extent.height, "net_width": cell * extent.width}
        return {**settings, **anchors, **net, "grid": (extent.batch, extent.height, extent.width)}

    return fit


def _boxes_work(settings: Settings) -> int:
    anchors = len(settings.get("mask", ())) or len(settings["anchors"]) // 2
    return int(math.prod(settings["grid"]) * anchors * (settings["classes"] + 5))


_THRESHOLDS: list[Settings] = [
    {"thresh": 0.25, "values": "beside"},
    {"thresh": 0.005},
    {"thresh": 0.5},
    {"thresh": 0.001, "values": "beside"},
    {"thresh": 0.0},
]
YOLO_BOXES = replace(
    YOLO,
    paths=[_CLASSES[:3], [*_STRETCHED, *_NEW_COORDS], _VIEWS],
    extras=[
        *_ANCHOR_COUNTS,
        *_CLASSES[3:],
        {"image_width": 7680, "image_height": 4320, "letter_box": True, "relative": False},
    ],
    data=_THRESHOLDS,
    hazards=each(values=["wide", "exact"]),
    fit=_fit_boxes(has_mask=True),
    work=_boxes_work,
    real=[*YOLO.real[:-1], (Extent(1, 20, 1, 52, 52), _OWN_CLASSES)],
)
GAUSSIAN_YOLO_BOXES = replace(
    YOLO_BOXES,
    paths=[_CLASSES[:3], in_fork(_STRETCHED), _VIEWS],
    extras=[*_ANCHOR_COUNTS[:2], *each(yolo_point=["left_top", "right_bottom"])],
    small_cases=3,
    large_cases=1,
    real=YOLO.real[:8],
)
REGION_BOXES = replace(
    YOLO_BOXES,
    paths=[_CLASSES[:4], each(softmax=[True, None]), [{}, FORK], _VIEWS[:2]],
    extras=[*_ANCHOR_COUNTS[:2], *_VIEWS[2:]],
    rare=[CUDA],
    fit=_fit_boxes(has_mask=False),
    large_cases=1,
    real=[
        *REGION.real[:-1],
        (Extent(1, 80, 1, 19, 19), _CLASSES[0]),
        (Extent(2, 3, 1, 52, 52), _OWN_CLASSES),
    ],
)


def _crowds(*sizes: tuple[int, int, int]) -> tuple[Extent, ...]:
    """Each is the batch, the rows and the classes."""
    return tuple(Extent(batch, classes, 1, rows, 1) for batch, rows, classes in sizes)


def _crowd_work(settings: Settings) -> int:
    """A port may well compare every pair, though none does so for the most rows."""
    batch, rows, classes = settings["shape"]
    return int(batch * rows * (classes + 8 + min(rows, 8192) // 100))


NMS_OBJ = Design(
    paths=[each(thresh=[None, 0.7, 0.3])],
    extras=[{"ties": True}, {"thresh": 0.0}, {"thresh": 0.95}],
    data=each(values=["crowd", "beside", "frame", "specks", "close-scores"]),
    hazards=each(values=["chain", "scattered", "exact"]),
    fit=lambda extent, settings: {
        **settings,
        "shape": (extent.batch, extent.height * extent.width, extent.channels),
    },
    work=_crowd_work,
    small=_crowds(
        (1, 64, 4), (3, 131, 3), (1, 256, 1), (2, 96, 20), (1, 259, 80), (9, 33, 2), (1, 19, 264), (1, 515, 2)
    ),
    large=_crowds((1, 1031, 3), (2, 1031, 1), (1, 2051, 2), (1, 35, 1203), (67, 35, 2)),
    largest=(),
    # The rows of YOLOv3 at 416, and past 2¹⁵ and 2¹⁶.
    real=[
        (extent, {"values": "crowd"}, {})
        for extent in _crowds((1, 4507, 2), (1, 10647, 80), (1, 33003, 1), (1, 66003, 1))
    ],
)
NMS_SORT = replace(
    NMS_OBJ,
    paths=[[{}, *in_fork(each(nms_kind=["diounms", "greedynms"]))], *NMS_OBJ.paths],
    extras=[
        *NMS_OBJ.extras,
        *in_fork([{"nms_kind": "cornersnms"}, {"nms_kind": "diounms", "beta_nms": 1.0}]),
    ],
    real=[
        *NMS_OBJ.real,
        (_crowds((1, 4507, 1))[0], {"values": "crowd"}, {**FORK, "nms_kind": "diounms"}),
    ],
)


def _images(*sizes: tuple[int, int, int, int]) -> tuple[Extent, ...]:
    return tuple(Extent(batch, channels, 1, height, width) for batch, channels, height, width in sizes)


_IMAGES = _images(
    (1, 3, 32, 32),
    (2, 3, 19, 35),
    (1, 1, 24, 64),
    (1, 4, 36, 18),
    (1, 3, 67, 20),
    (5, 2, 6, 9),
    (1, 3, 18, 132),
)
_LARGE_IMAGES = _images((2, 3, 99, 131), (1, 1, 259, 263), (1, 3, 6, 4099), (1, 3, 4099, 6), (67, 19, 6, 8))
_FULL_HD = Extent(1, 3, 1, 1080, 1920)

IMAGE_FROM_BYTES = Design(
    fit=lambda extent, settings: {"shape": (extent.batch, extent.height, extent.width, extent.channels)},
    small=_IMAGES,
    large=_LARGE_IMAGES,
    largest=(*_images((1, 3, 1, 65539), (1, 1, 65539, 2), (65539, 1, 1, 2), (1, 4, 517, 515)), _FULL_HD),
)


def _fit_resize(extent: Extent, settings: Settings) -> Settings | None:
    """`scale` gives the height's and the width's factor, and what is added to both."""
    settings = dict(settings)
    down, across, more = settings.pop("scale")
    sides = {
        "height": max(int(extent.height * down) + more, 2),
        "width": max(int(extent.width * across) + more, 2),
    }
    return {**sides, **settings, "shape": extent.shape}


def _resize_work(settings: Settings) -> int:
    batch, channels, height, _ = settings["shape"]
    return int(
        elements(settings) // 8 + batch * channels * settings["width"] * (height + 2 * settings["height"])
    )


def _into(extent: Extent, height: int, width: int) -> tuple[Extent, Settings]:
    return extent, {"height": height, "width": width}


RESIZE_IMAGE = Design(
    paths=[
        each(
            scale=[
                (0.5, 0.5, 0),
                (2, 2, 0),
                (0.7, 0.4, 1),
                (1.3, 1.6, 0),
                (1, 1, 0),
                (2, 2, -1),
                (1, 0.6, 0),
                (1.5, 1, 0),
            ]
        )
    ],
    extras=each(scale=[(0.25, 0.25, 0), (0.5, 0.5, 1), (0.1, 0.1, 0), (4, 4, 0)]),
    fit=_fit_resize,
    work=_resize_work,
    small=_IMAGES,
    large=_LARGE_IMAGES,
    largest=(),
    real=[
        _into(_FULL_HD, 416, 416),
        _into(Extent(1, 3, 1, 375, 500), 608, 608),
        _into(Extent(1, 1, 1, 2, 65539), 3, 300),
        _into(Extent(1, 1, 1, 3, 35), 2, 65539),
    ],
)
LETTERBOX_IMAGE = replace(
    RESIZE_IMAGE,
    real=[
        _into(_FULL_HD, 416, 416),
        _into(Extent(1, 3, 1, 500, 375), 608, 608),
        _into(Extent(1, 1, 1, 720, 1280), 384, 640),
        _into(Extent(1, 3, 1, 427, 640), 320, 320),
    ],
)
