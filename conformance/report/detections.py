"""The page's section on a detector: both sets of detections on each picture, and the port's tensors."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass

from conformance.judge.detections import Agreement, Compared, Detections
from conformance.judge.results import Results, Row

_MOST_DRAWN = 40  # of each side's detections in a picture


@dataclass(frozen=True)
class Shape:
    """In pixels of the picture."""

    kind: str  # reference, port, lost or new
    x: float
    y: float
    width: float
    height: float
    label: str


def detections_section(results: Results) -> dict[str, object]:
    """What templates/detections.html reads."""
    return {
        "agreements": [(one, figures_of(one)) for one in results.detections],
        "matches": sorted((row for row in results.rows if row.tensor), key=_most_error_first),
    }


def figures_of(agreement: Agreement) -> list[dict[str, object]]:
    return list(map(_figure, agreement.worst))


def _most_error_first(row: Row) -> float:
    """Among quantised layers; the others keep their order."""
    return -row.max_rel_error if row.status == "unspecified" and row.max_rel_error > 0 else 0.0


def _figure(image: Compared) -> dict[str, object]:
    ours, theirs = ({pair[side] for pair in image.pairs} for side in (0, 1))
    shapes = [
        *_shapes(image, image.reference, ours, "reference", "lost"),
        *_shapes(image, image.port, theirs, "port", "new"),
    ]
    return {
        "image": image,
        "picture": base64.b64encode(image.picture).decode(),
        "shapes": shapes,
        "undrawn": len(image.reference) + len(image.port) - len(shapes),
    }


def _shapes(
    image: Compared, found: Detections, matched: set[int], kind: str, otherwise: str
) -> Iterator[Shape]:
    for place in sorted(range(len(found)), key=matched.__contains__)[:_MOST_DRAWN]:
        centre, size = found.boxes[place].clip(-1e3, 1e3).reshape(2, 2)
        low, high = ((centre + side * size / 2).clip(0, 1) * image.size for side in (-1, 1))
        label = f"class {found.classes[place]}, {found.scores[place]:.3f}"
        x, y, width, height = (round(float(one), 1) for one in (*low, *(high - low).clip(0)))
        yield Shape(kind if place in matched else otherwise, x, y, width, height, label)
