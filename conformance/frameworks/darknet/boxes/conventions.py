"""What the columns of a port's boxes may mean, and how well each meaning fits them.

A convention has no free number in it, so none can absorb a wrong factor or offset.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from conformance.arrays import Array, Floats
from conformance.frameworks.darknet.boxes.heads import Decoded

# The matrices that turn four columns into centres and sizes.
FORMS = {
    "centres and sizes": np.eye(4),
    "corners": np.array([[0.5, 0, -1, 0], [0, 0.5, 0, -1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]]),
    "corners with y first": np.array([[0, 0.5, 0, -1], [0.5, 0, -1, 0], [0, 0.5, 0, 1], [0.5, 0, 1, 0]]),
    "top left corners and sizes": np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0.5, 0, 1, 0], [0, 0.5, 0, 1]]),
}
# These are also what a mistake looks like, so the verdict names them.
RARE_FORMS = ("corners with y first", "top left corners and sizes")
EXACT = -5.0  # the misfit of a column that is right; one that is unrelated has about 0
_ABSURD = 5.0  # is added for a negative size, a score above 1, or a class that is none
_RARITY = 2.0  # is added for a rare form, so that half-wrong boxes are described in a usual one
_LEAST_SCALE = 1e-6

Template = tuple[str, ...]  # the kinds of a tensor's columns, in turn


@dataclass(frozen=True)
class Convention:
    form: str = "centres and sizes"
    in_pixels: bool = False
    clipped: bool = False
    weighted: bool = True  # class scores are times the objectness
    first_class: int = 0

    def boxes(self, columns: Array, reference: Floats, pixels: tuple[int, int]) -> Floats:
        """As centres and sizes in shares. An edge that was rightly clipped is taken from `reference`."""
        with np.errstate(all="ignore"):
            # A matrix product would spread one infinite size to all four.
            weights = FORMS[self.form]
            boxes = np.where(weights != 0, columns[..., None].astype(np.float64) * weights, 0).sum(-2)
            boxes /= np.tile(pixels, 2) if self.in_pixels else 1
            if not self.clipped:
                return np.asarray(boxes)
            own, right = corners(boxes), corners(reference)
            is_clipped = (np.abs(own - right.clip(0, 1)) < 1e-3) & (right != right.clip(0, 1))
            return np.asarray(np.where(is_clipped, right, own) @ FORMS["corners"])


def corners(boxes: Floats) -> Floats:
    return np.concatenate([boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2], -1)


# By kind of column: the settings of a convention that decide how it is read. The plainest come first.
_UNITS = [{"in_pixels": one} for one in (False, True)]
_WEIGHTS = [{"weighted": one} for one in (True, False)]
_SETTINGS: Mapping[str, Sequence[Mapping[str, object]]] = {
    "box": [
        {"form": form, "clipped": clipped, **unit}
        for clipped in (False, True)
        for form in FORMS
        for unit in _UNITS
        if not clipped or form.startswith("corners")
    ],
    "centres": _UNITS,
    "sizes": _UNITS,
    "classes": _WEIGHTS,
    "best": _WEIGHTS,
    "class": [{"first_class": one} for one in (0, 1)],
}


@cache
def variants(kind: str) -> list[Convention]:
    return [Convention(**settings) for settings in _SETTINGS.get(kind, [{}])]  # type: ignore[arg-type]


def conventions() -> Iterator[Convention]:
    for box, scores, labels in itertools.product(variants("box"), variants("best"), variants("class")):
        yield replace(box, weighted=scores.weighted, first_class=labels.first_class)


@cache
def as_it_affects(convention: Convention, kind: str) -> Convention:
    return Convention(**{name: getattr(convention, name) for name in _SETTINGS.get(kind, [{}])[0]})


def width_of(kind: str, classes: int) -> int:
    return {"box": 4, "centres": 2, "sizes": 2, "classes": classes}.get(kind, 1)


def weight_of(kind: str, classes: int) -> int:
    """How many columns its misfit counts for."""
    return width_of(kind, min(classes, 2))


@cache
def templates(width: int, classes: int) -> list[Template]:
    choices = (
        [("box",), ()],
        [("objectness",), ()],
        [("classes",), (), ("best", "class"), ("best",), ("class",)],
    )
    found = [
        (*item, *order)
        for item in ((), ("item",))
        for parts in itertools.product(*choices)
        for order in itertools.permutations(itertools.chain(*parts))
        if not item or "box" in order
    ]
    found += [("centres",), ("sizes",)]
    return [one for one in found if one and sum(width_of(kind, classes) for kind in one) == width]


def segments(template: Template, classes: int) -> Iterator[tuple[str, int, int]]:
    """Each kind, its first column and its end."""
    start = 0
    for kind in template:
        yield kind, start, (start := start + width_of(kind, classes))


def misfit_of(got: Array, wanted: Array, scale: Array | float) -> Floats:
    """The error's logarithm, so that right columns count for much and wrong ones alike."""
    with np.errstate(all="ignore"):
        error = np.abs(got - wanted) / (np.abs(scale) + _LEAST_SCALE)
        return np.asarray(np.log10(np.nan_to_num(error, nan=1.0).clip(10**EXACT, 1)))


def box_misfit(boxes: Floats, wanted: Floats) -> Floats:
    centres = misfit_of(boxes[..., :2], wanted[..., :2], 0.5)
    sizes = misfit_of(boxes[..., 2:], wanted[..., 2:], wanted[..., 2:]) + _ABSURD * (boxes[..., 2:] < 0)
    # One coordinate may be near by chance, so the worse of each two counts for more.
    return np.asarray(sum(pair.mean(-1) + pair.max(-1) for pair in (centres, sizes)))


@np.errstate(all="ignore")
def misfit(kind: str, columns: Array, how: Convention, table: Decoded, items: Array, rows: Array) -> float:
    """Of some rows of a port's, against those of the table."""
    boxes, objectness, scores = (one[items, rows] for one in (table.boxes, table.objectness, table.scores))
    if kind == "box":
        rarity = _RARITY * (how.form in RARE_FORMS)
        return float(box_misfit(how.boxes(columns, boxes, table.pixels), boxes).mean()) + rarity
    if kind in ("centres", "sizes"):
        wanted = boxes[:, :2] if kind == "centres" else boxes[:, 2:]
        got = columns / (np.array(table.pixels) if how.in_pixels else 1)
        return 2 * float(misfit_of(got, wanted, 0.5 if kind == "centres" else wanted).mean())
    if kind == "item":
        return EXACT / 2 * float(np.mean(columns[:, 0] == items))
    if kind == "class":
        labels = columns[:, 0] - how.first_class
        is_class = np.isin(labels, np.arange(table.classes))
        return float(
            np.where(labels == scores.argmax(1), EXACT, np.where(is_class, EXACT / 5, _ABSURD)).mean()
        )
    wanted = objectness[:, None] if kind == "objectness" else scores
    if not how.weighted:
        wanted = scores / objectness[:, None]
    found = misfit_of(columns, wanted, wanted) + _ABSURD * ((columns > 1) & (wanted <= 1))
    if kind != "classes":
        return float(found.min(1).mean())
    # A zero may be a score under a threshold.
    return float(found[columns != 0].mean()) * weight_of(kind, table.classes) if columns.any() else 0.0
