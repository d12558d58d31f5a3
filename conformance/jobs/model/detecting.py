"""What darknet and a port detect in each image of a sample."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from conformance.frameworks.darknet import Network
from conformance.frameworks.darknet.boxes.heads import Head
from conformance.frameworks.darknet.detections import detect, suppression_of
from conformance.frameworks.darknet.interpretation import Interpretation, table_of
from conformance.frameworks.darknet.preparation import Preparation
from conformance.graph import Graph
from conformance.jobs.model.inputs import Sample, thumbnail
from conformance.judge.detections import Agreement, Detections, compare_detections


def port_detections(
    graph: Graph, heads: Sequence[Head], seen: Interpretation, *, suppresses: bool
) -> Iterator[Detections]:
    """From its own boxes, or for a head that it does not decode, as darknet would decode that."""
    if lists := [one for one in seen.readings if one.is_list]:
        for item in range(len(lists[0].table.boxes)):
            own = lists[0].items == item
            yield detect(
                lists[0].boxes[own], lists[0].scores[own], None if suppresses else suppression_of(heads)
            )
        return
    table = table_of(graph, heads, seen.layers)
    boxes, scores = table.boxes.copy(), table.scores.copy()
    for head in heads:
        if head.name in seen.layers:  # then its activations are the port's too
            own_table = table_of(graph, [replace(head, start=0)], {head.name: seen.layers[head.name]})
            boxes[:, head.start : head.rows.stop], scores[:, head.start : head.rows.stop] = (
                own_table.boxes,
                own_table.scores,
            )
        elif head.source not in seen.layers:
            scores[:, head.start : head.rows.stop] = 0
    for reading in seen.readings:
        boxes[reading.items, reading.rows], scores[reading.items, reading.rows] = (
            reading.boxes,
            reading.scores,
        )
    yield from (detect(*pair, suppression_of(heads)) for pair in zip(boxes, scores, strict=True))


def with_sample(
    agreement: Agreement,
    network: Network,
    sample: Sample,
    reference: Sequence[Detections],
    port: Sequence[Detections],
    preparation: Preparation = Preparation(),  # noqa: B008
) -> Agreement:
    """Both are in shares of the network's input, which the port made by `preparation`."""
    for item, x, ours, theirs in zip(sample.items, sample.x, reference, port, strict=False):
        pixels = item.pixels(network)
        planes = x if pixels is None else pixels
        if pixels is not None:
            ours, theirs = (
                _in_image(ours, network, pixels.shape[1:], Preparation()),
                _in_image(theirs, network, pixels.shape[1:], preparation),
            )
        compared = compare_detections(item.name, (planes.shape[2], planes.shape[1]), ours, theirs)
        agreement = agreement.adding(compared, partial(thumbnail, planes))
    return agreement


def _in_image(
    found: Detections, network: Network, image: tuple[int, ...], preparation: Preparation
) -> Detections:
    box, frame = preparation.box(image, network), np.array(network.shape[:0:-1])
    filled = np.maximum([box.width, box.height], 1)
    # darknet takes off half of the margin, not rounded.
    margin = (frame - filled) / 2 * (not preparation.in_corner)
    boxes = (found.boxes * np.tile(frame, 2) - [*margin, 0, 0]) / np.tile(filled, 2)
    return replace(found, boxes=boxes)
