"""Reading lists of boxes, such as those left after suppression. Each is told by its values, in any order."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from conformance.arrays import Array, Floats, Outputs
from conformance.frameworks.darknet.boxes.conventions import (
    EXACT,
    FORMS,
    Convention,
    Template,
    box_misfit,
    corners,
    misfit,
    misfit_of,
    segments,
    templates,
    variants,
)
from conformance.frameworks.darknet.boxes.heads import Decoded
from conformance.frameworks.darknet.boxes.reading import Reading

_SAMPLE = 12
_NEIGHBOURS = 8
_MOST_COMPANIONS = 4
_USE = 0.1  # a misfit by which reading a column beats leaving it out
_PAIRS_AT_ONCE = 1 << 18
_SURE = 4 * (EXACT + 1)  # a misfit that no other row's box comes near


_Split = tuple[float, dict[str, Array]]  # a misfit, and columns by kind


@dataclass(frozen=True, eq=False)
class _List:
    tensors: tuple[str, ...]
    matrix: Array  # [rows, width]
    items: Array | None  # None if a column gives them


def read_list(tensors: Outputs, table: Decoded, to_beat: float = math.inf) -> Reading | None:
    """The best reading of some of the tensors as one list: boxes, with what else has a row for each."""
    if empty := [name for name, one in tensors.items() if not one.size]:
        counts = [name for name, one in tensors.items() if one.size == len(table.boxes) and not one.any()]
        none, columns = np.zeros(0, int), {"box": np.zeros((0, 4)), "classes": np.zeros((0, table.classes))}
        if not any(_leads({name: one for name, one in tensors.items() if name not in empty + counts}, table)):
            return Reading((*empty, *counts), Convention(), table, none, none, columns, is_list=True)
    readings = [one for lead in _leads(tensors, table) for one in _readings(lead, tensors, table)]
    best, whole = min(readings, key=lambda one: one[0].misfit, default=(None, None))
    if not (best and whole and best.misfit < to_beat):
        return None
    whole = replace(whole, tensors=(*whole.tensors, *(name for name in empty if name not in whole.tensors)))
    whole = replace(whole, rows=_nearest(whole, with_scores=True))
    if whole.misfit < EXACT + 1 or not len(whole.rows):
        return whole
    # Sizes that are all off by one factor tell the rows apart once it is taken out.
    with np.errstate(all="ignore"):
        factor = np.median(whole.boxes[:, 2:] / table.boxes[whole.items, whole.rows, 2:], axis=0)
    return (
        replace(whole, rows=_nearest(whole, with_scores=True, factor=factor)) if (factor > 0).all() else whole
    )


def selection(indices: Array, name: str, dense: Reading) -> Reading | None:
    """The rows that ONNX's NonMaxSuppression picks, each as an item, a class and a place."""
    batch, classes = len(dense.table.boxes), dense.table.classes
    limits = (batch, classes, len(dense.rows) // batch)
    if (
        indices.dtype.kind not in "iu"
        or indices.shape[-1:] != (3,)
        or not ((indices >= 0) & (indices < limits)).all()
    ):
        return None
    items, labels, places = indices.reshape(-1, 3).T
    picked = items * limits[2] + places
    columns = {
        "box": dense.boxes[picked],
        "best": dense.scores[picked, labels, None],
        "class": labels[:, None],
    }
    return Reading((name,), Convention(), dense.table, items, dense.rows[picked], columns, is_list=True)


def _leads(tensors: Outputs, table: Decoded) -> Iterator[_List]:
    """The tensors that may hold boxes. Whole lists of one width, as from each head, are joined."""
    batch, classes = len(table.boxes), table.classes
    by_width: dict[tuple[object, ...], list[_List]] = {}
    for name, tensor in tensors.items():
        is_by_item = batch > 1 and (tensor.ndim == 1 or (tensor.ndim > 2 and len(tensor) == batch))
        widths = {4, 5, 6, 7, 4 + classes, 5 + classes} if tensor.ndim == 1 else set(tensor.shape[-1:])
        views = [(False, tensor.reshape(-1, one)) for one in sorted(widths) if one and not tensor.size % one]
        if tensor.ndim > 1 and tensor.size:
            views.append((True, tensor.mT.reshape(-1, tensor.shape[-2])))
        for is_turned, matrix in views:
            count, width = matrix.shape
            if (
                count
                and any("box" in one for one in templates(width, classes))
                and not (is_by_item and count % batch)
            ):
                items = np.arange(batch).repeat(count // batch) if is_by_item or batch == 1 else None
                key = (width, is_turned, items is None, name * (width == 4))
                by_width.setdefault(key, []).append(_List((name,), matrix, items))
    for lists in by_width.values():
        names = tuple(name for one in lists for name in one.tensors)
        items = None if lists[0].items is None else np.concatenate([np.asarray(one.items) for one in lists])
        yield _List(names, np.concatenate([one.matrix for one in lists]), items)


def _readings(lead: _List, tensors: Outputs, table: Decoded) -> Iterator[tuple[Reading, Reading]]:
    """For each place of the box among the columns: a reading of some rows, and of all, with no table rows."""
    batch, classes, (count, width) = len(table.boxes), table.classes, lead.matrix.shape
    others = {name: one for name, one in tensors.items() if name not in lead.tensors and one.size}
    lengths = next((name for name, one in others.items() if _is_length(one, lead, batch)), None)
    companions = {
        name: one.reshape(count, -1)
        for name, one in others.items()
        if name != lengths and not one.size % count and templates(one.size // count, classes)
    }
    companions = dict(itertools.islice(companions.items(), _MOST_COMPANIONS))
    with_box = [one for one in templates(width, classes) if "box" in one]
    for first in sorted(
        {start for one in with_box for kind, start, _ in segments(one, classes) if kind == "box"}
    ):
        box = lead.matrix[:, first : first + 4]
        items = lead.matrix[:, 0] if lead.items is None else lead.items
        kept = (box != box[:, :1]).any(1)  # padding is all zeros, or all -1
        if lengths:
            kept &= np.arange(count) % (count // batch) < others[lengths].ravel()[items]
        if not np.isin(items[kept], np.arange(batch)).all():
            continue
        places = np.flatnonzero(kept)
        some = places[:: len(places) // _SAMPLE + 1]
        items = np.where(kept, items, 0).astype(int)
        located = (Reading((), how, table, items[some], some, {"box": box[some]}) for how in variants("box"))
        boxes = min((replace(one, rows=_nearest(one)) for one in located), key=lambda one: one.misfit)
        own = [one for one in with_box if ("box", first, first + 4) in segments(one, classes)]
        for scores, labels in itertools.product(variants("best"), variants("class")):
            how = replace(boxes.convention, weighted=scores.weighted, first_class=labels.first_class)
            found = replace(boxes, convention=how)
            choices = [
                _splits(lead.matrix, own, some, found),
                *(
                    [*_splits(one, templates(one.shape[1], classes), some, found), (0.0, {})]
                    for one in companions.values()
                ),
            ]
            if best := _complete(choices, found):
                columns = {kind: one for part in best for kind, one in part.items()}
                names = (*lead.tensors, *filter(None, [lengths]), *itertools.compress(companions, best[1:]))
                whole = {kind: one[places] for kind, one in columns.items()}
                yield (
                    replace(found, columns={kind: one[some] for kind, one in columns.items()}),
                    Reading(names, how, table, items[places], places, whole, is_list=True),
                )


def _is_length(tensor: Array, lead: _List, batch: int) -> bool:
    """Whether it may say how many of each item's rows count."""
    room = len(lead.matrix) // batch
    is_distinct = room > 1 and lead.items is not None and tensor.size == batch
    return is_distinct and bool(np.isin(tensor, np.arange(room + 1)).all())


def _splits(matrix: Array, choices: list[Template], some: Array, found: Reading) -> list[_Split]:
    def fit(kind: str, columns: Array) -> float:
        if kind == "box" or not len(some):
            return -1.0
        return misfit(kind, columns[some], found.convention, found.table, found.items, found.rows) - _USE

    splits = ({kind: matrix[:, a:b] for kind, a, b in segments(one, found.table.classes)} for one in choices)
    return [(sum(itertools.starmap(fit, one.items())), one) for one in splits]


def _complete(choices: list[list[_Split]], found: Reading) -> list[dict[str, Array]]:
    """The best choice for each tensor, among those that give boxes with scores and no column twice."""
    for choice in sorted(itertools.product(*choices), key=lambda one: sum(fit for fit, _ in one)):
        columns = {kind: one for _, part in choice for kind, one in part.items()}
        is_once = (
            len(columns) == sum(len(part) for _, part in choice) and not {"classes", "best"} <= columns.keys()
        )
        if (
            is_once
            and not {"classes", "class"} <= columns.keys()
            and replace(found, columns=columns).is_complete
        ):
            return [part for _, part in choice]
    return []


def _nearest(reading: Reading, *, with_scores: bool = False, factor: Floats | float = 1.0) -> Array:
    """For each of its rows, the table's."""
    table, how = reading.table, reading.convention
    boxes = replace(how, clipped=False).boxes(reading.columns["box"], table.boxes, table.pixels)
    boxes[:, 2:] /= factor
    nearest = np.zeros(len(boxes), int)
    for item in np.unique(reading.items):
        with np.errstate(all="ignore"):
            wanted = (
                corners(table.boxes[item]).clip(0, 1) @ FORMS["corners"] if how.clipped else table.boxes[item]
            )
        places = np.flatnonzero(reading.items == item)
        if not how.clipped:
            nearest[places], is_sure = _among_neighbours(boxes[places], wanted)
            places = places[~is_sure]
        for part in np.array_split(places, len(places) * len(wanted) // _PAIRS_AT_ONCE + 1):
            errors = box_misfit(boxes[part, None], wanted)
            if with_scores:
                labels = reading.scores[part].argmax(1)
                scores = table.scores[item].T[labels]
                errors += misfit_of(reading.scores[part, labels, None], scores, scores)
                errors -= labels[:, None] == table.scores[item].argmax(1)
            nearest[part] = errors.argmin(1)
    return nearest


def _among_neighbours(boxes: Floats, wanted: Floats) -> tuple[Array, Array]:
    """Looks only at the rows with nearly the same x, which is enough for a box that is right."""
    order = np.argsort(wanted[:, 0])
    window = np.searchsorted(wanted[order, 0], boxes[:, :1]) + np.arange(-_NEIGHBOURS, _NEIGHBOURS)
    rows = order[window.clip(0, len(order) - 1)]
    errors = box_misfit(boxes[:, None], wanted[rows])
    return rows[np.arange(len(rows)), errors.argmin(1)], errors.min(1) <= _SURE
