"""darknet's own box decoding and suppression, with its lists of detections turned into rows."""

import ctypes
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.backends.darknet.library import Library, Struct
from conformance.frameworks.darknet import parse_network
from conformance.frameworks.darknet.cfg.forks import FORKS
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.frameworks.darknet.ops.images import Letterbox
from conformance.frameworks.darknet.staging.stage import Staged, section_text
from conformance.frameworks.darknet.weights import weights_bytes
from conformance.spec import Call

_DETECTION = {
    dialect: np.dtype(
        {
            "names": ["bbox", "prob", "objectness"],
            "formats": ["4f4", "u8", "f4"],
            "offsets": [0, 24, 40],
            "itemsize": size,
        }
    )
    for dialect, size in (("pjreddie", 48), ("alexeyab", 88), ("hank-ai", 96))
}
_CFG_KEYS = ("classes", "anchors", "mask", "scale_x_y", "new_coords", "yolo_point", "softmax")
_NMS_KINDS = ("default", "greedynms", "diounms", "cornersnms")  # the fork's NMS_KIND
_BELOW_ALL = -1e30
_HIERARCHY_THRESH = 0.5


def run_decoding(library: Library, call: Call) -> Outputs:
    """Item by item: darknet decodes only the first, and pjreddie's takes a second for its mirror image."""
    (x,), section = call.inputs, call.name.removesuffix("_boxes")
    if section in FORKS[library.build.dialect].undecoded_heads:
        raise NotImplementedError(f"{library.build.title} decodes no boxes from [{section}]")
    network = _head_network(library, call, section)
    items = []
    for item in x:
        library.predict(network, item.copy())
        # The list leaves out what is below the threshold. Equal objectness means an equal fate.
        boxes, every_objectness, every_score = _detections(library, network, call, _BELOW_ALL)
        _, objectness, scores = _detections(library, network, call, call.keywords["thresh"])
        listed = np.isin(every_objectness, objectness) | (len(objectness) == len(boxes))
        every_objectness[:], every_score[:] = 0, 0
        every_objectness[listed], every_score[listed] = objectness, scores
        order = np.arange(len(boxes))
        is_by_cell = section != "region" or DIALECTS[call.dialect].region_by_cell
        if is_by_cell and not library.build.lists_boxes_by_anchor:
            order = order.reshape(item[0].size, -1).T.ravel()
        items.append((boxes[order], every_objectness[order], every_score[order]))
    return call.named([np.stack(output) for output in zip(*items, strict=True)])


def run_nms_sort(library: Library, call: Call) -> Outputs:
    boxes, scores = call.inputs
    thresh, kind, beta = (call.keywords[name] for name in ("thresh", "nms_kind", "beta_nms"))
    if kind != "default" and library.build.dialect == "pjreddie":
        raise NotImplementedError(f"{library.build.title} has no nms_kind")
    how = (
        ("do_nms_sort", thresh)
        if kind == "default"
        else ("diounms_sort", thresh, _NMS_KINDS.index(kind), beta)
    )
    return {"scores": _suppressed(library, boxes, np.ones(boxes.shape[:2]), scores, *how)["scores"]}


def run_nms_obj(library: Library, call: Call) -> Outputs:
    boxes, objectness, scores = call.inputs
    return _suppressed(library, boxes, objectness, scores, "do_nms_obj", call.keywords["thresh"])


def _head_network(library: Library, call: Call, section: str) -> Struct:
    (x,), keywords = call.inputs, call.keywords
    options = {"num": len(keywords["anchors"]) // 2} | {
        key: call.given[key] for key in _CFG_KEYS if key in call.given
    }
    cfg = section_text("net", dict(zip(("batch", "channels", "height", "width"), x[:1].shape, strict=True)))
    cfg += section_text(section, options)
    if FORKS[call.dialect].needs_an_image_layer:
        cfg += 2 * section_text("upsample", {})  # the second reads more than one row and column
    parsed = parse_network(cfg, call.dialect)
    staged = Staged(cfg, weights_bytes(parsed, [{} for _ in parsed.layers]), x)
    with tempfile.TemporaryDirectory() as folder:
        network = library.load(*staged.write(Path(folder)))
    # As if layers before the head had brought an input of this size down to the grid.
    network["h"], network["w"] = keywords["net_height"], keywords["net_width"]
    return network


def _detections(library: Library, network: Struct, call: Call, thresh: float) -> tuple[Array, Array, Array]:
    keywords, count = call.keywords, np.zeros(1, np.int32)
    height, width = _image_size(call)
    # pjreddie's function ends before the last argument, which the C calling convention lets it ignore.
    arguments = (
        width,
        height,
        thresh,
        _HIERARCHY_THRESH,
        None,
        keywords["relative"],
        count,
        keywords["letter_box"],
    )
    address = library.call("get_network_boxes", network, *arguments, returns=ctypes.c_void_p)
    found = _read(address, _DETECTION[library.build.dialect], count[0])
    scores = [_read(int(pointer), np.dtype(np.float32), keywords["classes"]) for pointer in found["prob"]]
    library.call("free_detections", Struct(address, {}), len(found))
    return found["bbox"], found["objectness"], np.reshape(scores, (len(found), keywords["classes"]))


def _image_size(call: Call) -> tuple[int, int]:
    """Without the fork's `letter` argument, only an image without margins stands for a stretched one."""
    keywords = call.keywords
    net, image = ((keywords[f"{of}_height"], keywords[f"{of}_width"]) for of in ("net", "image"))
    if keywords["letter_box"] or DIALECTS[call.dialect].stretches_images:
        return image
    if keywords["relative"]:
        return net
    if Letterbox.fit(image, net) != Letterbox(*net, 0, 0):
        raise NotImplementedError("pjreddie's darknet always undoes a letterbox")
    return image


def _read(address: int, dtype: np.dtype[Any], count: int) -> Array:
    return np.frombuffer(bytearray(ctypes.string_at(address, int(count) * dtype.itemsize)), dtype)


def _suppressed(
    library: Library, boxes: Array, objectness: Array, scores: Array, *how: Any
) -> dict[str, Array]:
    function, *settings = how
    objectness, scores = objectness.astype(np.float32), scores.copy()
    _, rows, classes = scores.shape
    for item in range(len(boxes)):
        detections = np.zeros(rows, _DETECTION[library.build.dialect])
        detections["bbox"], detections["objectness"] = boxes[item], objectness[item]
        detections["prob"] = [row.ctypes.data for row in scores[item]]
        library.call(function, detections, rows, classes, *settings)
        # darknet has sorted the list; the pointers to the scores still tell which row is which.
        objectness[item] = detections["objectness"][np.argsort(detections["prob"])]
    return {"objectness": objectness, "scores": scores}
