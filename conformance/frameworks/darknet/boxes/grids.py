"""Reading tensors that have a row for every anchor and cell, of one head or of all, in any nesting."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.frameworks.darknet.boxes.conventions import (
    EXACT,
    Convention,
    Template,
    as_it_affects,
    conventions,
    misfit,
    misfit_of,
    segments,
    templates,
    variants,
    weight_of,
)
from conformance.frameworks.darknet.boxes.heads import Decoded, Head
from conformance.frameworks.darknet.boxes.reading import Reading
from conformance.graph.layout import is_regrouping

Axes = tuple[int, ...]  # anchor, row and column, from the outermost

# Until it is decoded, a row's place is its meaning, so rows and columns may not be swapped.
_UNDECODED_AXES = [(0, 1, 2), (1, 2, 0)]
_ALL_AXES = list(dict.fromkeys([*_UNDECODED_AXES, *itertools.permutations(range(3))]))
_MOST_HEADS_PERMUTED = 4
_SAMPLE = 16
_USUAL_KINDS = {"box", "objectness", "classes"}
_COLUMNS = 7  # as `misfit` counts them: a box, its objectness and its classes
RESEMBLANCE = -0.6  # of the average column: an error of a quarter


@dataclass(frozen=True, eq=False)
class _Grid:
    """A tensor as rows, with the heads that they may belong to."""

    tensor: str
    shape: tuple[int, ...]
    matrix: Array  # [N, rows, width]
    head: Head | None  # None for all
    is_planar: bool = False  # anchors, fields, rows, columns, as a layer is


@dataclass(frozen=True)
class _Order:
    heads: tuple[Head, ...]
    axes: Axes

    def of(self, grid: _Grid) -> "_Order":
        return _Order((grid.head,), self.axes) if grid.head else self

    @cached_property
    def rows(self) -> Array:
        """The table's, in this order."""
        return np.concatenate(
            [np.reshape(one.rows, one.grid).transpose(self.axes).ravel() for one in self.heads]
        )


def _grids(name: str, tensor: Array, table: Decoded) -> Iterator[_Grid]:
    batch, total = table.objectness.shape
    is_flat = tensor.ndim == 1
    if not tensor.size or tensor.size % batch or not (batch == 1 or is_flat or len(tensor) == batch):
        return
    dims = tuple(size for size in tensor.shape[batch > 1 and not is_flat :] if size != 1) or (1,)
    for head in [None] * (len(table.heads) > 1) + [*table.heads]:
        rows = len(head.rows) if head else total
        width, rest = divmod(tensor.size // batch, rows)
        anchors = head.grid[0] if head else 1
        if rest:
            continue
        planes = (batch, anchors, width, *head.grid[1:]) if head else ()
        if head and (is_flat or _is_planar(dims, planes[1:])):
            matrix = (
                tensor.reshape(batch, anchors, width, -1).transpose(0, 1, 3, 2).reshape(batch, rows, width)
            )
            yield _Grid(name, tensor.shape, matrix, head, is_planar=True)
        if is_flat or width == 1 or dims[-1] in (width, anchors * width):
            yield _Grid(name, tensor.shape, tensor.reshape(batch, rows, width), head)
        if width > 1 and (is_flat or dims[0] == width):
            yield _Grid(name, tensor.shape, tensor.reshape(batch, width, rows).mT, head)


def _is_planar(dims: tuple[int, ...], planes: tuple[int, ...]) -> bool:
    anchors, width, height, columns = planes
    ways = itertools.product([(anchors, width), (anchors * width,)], [(height, columns), (height * columns,)])
    return any(dims == tuple(size for size in (*front, *back) if size != 1) for front, back in ways)


@dataclass(eq=False)
class GridReader:
    table: Decoded
    _misfits: dict[tuple[_Grid, _Order], dict[tuple[str, int, int], dict[Convention, float]]] = field(
        default_factory=dict
    )
    _samples: dict[tuple[_Grid, _Order], tuple[Array, Array]] = field(default_factory=dict)
    _known: dict[str, list[_Grid]] = field(default_factory=dict)

    def grids(self, name: str, tensor: Array) -> list[_Grid]:
        if name not in self._known:
            self._known[name] = list(_grids(name, tensor, self.table))
        return self._known[name]

    def resembles_boxes(self, name: str, tensor: Array) -> bool:
        fits = (self._best(*pair)[0] for pair in self._pairs(self.grids(name, tensor), _ALL_AXES))
        return any(fit < _COLUMNS * RESEMBLANCE for fit in fits)

    def undecoded(self, name: str, tensor: Array) -> dict[str, Array]:
        """The heads' inputs or outputs, by layer, if that is what the tensor resembles most."""
        found = []
        grids = [one for one in self.grids(name, tensor) if one.matrix.shape[2] == self.table.raw.shape[2]]
        for grid, order in self._pairs(grids, _UNDECODED_AXES):
            if not grid.head or grid.is_planar or self._has_shape_of(grid, order):
                rows, got = self._sample(grid, order)
                for is_output, wanted in enumerate((self.table.raw[0, rows], self.table.activated[0, rows])):
                    errors = misfit_of(got, wanted, np.maximum(np.abs(wanted), 0 if is_output else 0.1))
                    fit = (4 * errors[:, :4].mean() + 3 * errors[:, 4:].mean()) / _COLUMNS
                    found.append((fit, grid, order, bool(is_output)))
        if not found:
            return {}
        fit, grid, order, is_output = min(found, key=lambda one: one[0])
        rivals = (self._best(*pair)[0] / _COLUMNS for pair in self._pairs(grids, _ALL_AXES))
        if fit > RESEMBLANCE or (fit > EXACT and any(rival < fit for rival in rivals)):
            return {}
        matrix = grid.matrix[:, np.argsort(order.rows)]
        heads = [grid.head] if grid.head else self.table.heads
        return {
            head.name if is_output else head.source: head.from_rows(
                matrix if grid.head else matrix[:, head.start : head.rows.stop], is_output=is_output
            )
            for head in heads
        }

    def _has_shape_of(self, grid: _Grid, order: _Order) -> bool:
        batch, _, width = grid.matrix.shape
        sides = [order.heads[0].grid[axis] for axis in order.axes]
        return is_regrouping(grid.shape, (batch, *sides, width))

    def complete(self, tensors: Outputs) -> Reading | None:
        """Boxes with their scores. Wrong scores resemble any column, so the usual ones get a second try."""
        for kinds in (None, _USUAL_KINDS):
            found = self._read(tensors, kinds)
            if found and len(found.tensors) < len(tensors):  # the others may have swayed the choice
                found = self._read({name: tensors[name] for name in found.tensors}, kinds)
            if found and found.is_complete:
                return found
        return None

    def _read(self, tensors: Outputs, allowed: Set[str] | None) -> Reading | None:
        """Those of the tensors that give each column of some heads once; the earlier ones are preferred."""
        classes = self.table.classes
        grids = {
            name: found
            for name, tensor in tensors.items()
            if (found := [one for one in self.grids(name, tensor) if self._templates(one, allowed)])
        }
        if not grids:
            return None

        def choices(order: _Order, how: Convention | None) -> list[tuple[float, _Grid, Template]]:
            each = (
                ((*self._best(one, order.of(one), how, allowed), one) for one in found)
                for found in grids.values()
            )
            return [
                (fit, grid, kinds) for fit, kinds, grid in (min(one, key=lambda at: at[0]) for one in each)
            ]

        # One order and one convention must hold for all tensors, or the boxes do not go with their scores.
        totals = {}
        for order in self._orders(_ALL_AXES):
            chosen = choices(order, None)
            totals[order] = sum(fit for fit, *_ in chosen)
            if totals[order] < (EXACT + 1) * sum(
                weight_of(kind, classes) for *_, kinds in chosen for kind in kinds
            ):
                break
        order = min(totals, key=totals.__getitem__)
        how = min(conventions(), key=lambda one: sum(fit for fit, *_ in choices(order, one)))
        return self._joined([one[1:] for one in choices(order, how)], order, how)

    def _joined(
        self, chosen: Sequence[tuple[_Grid, Template]], order: _Order, how: Convention
    ) -> Reading | None:
        table, names = self.table, []
        columns: dict[Head, dict[str, Array]] = {}
        for grid, template in chosen:
            own = order.of(grid)
            if any(_overlap(template, columns.get(head, {})) for head in own.heads):
                continue
            names.append(grid.tensor)
            start = 0
            for head in own.heads:
                matrix = grid.matrix[:, start : (start := start + len(head.rows))]
                parts = {
                    kind: matrix[..., first:end] for kind, first, end in segments(template, table.classes)
                }
                columns.setdefault(head, {}).update(parts)
        if len({frozenset(one) for one in columns.values()}) > 1:
            return None
        heads = tuple(head for head in order.heads if head in columns)
        rows, batch = _Order(heads, order.axes).rows, len(table.boxes)
        joined = {
            kind: np.concatenate([columns[head][kind] for head in heads], 1).reshape(batch * len(rows), -1)
            for kind in columns[heads[0]]
        }
        return Reading(
            tuple(names), how, table, np.arange(batch).repeat(len(rows)), np.tile(rows, batch), joined
        )

    def _orders(self, axes: Sequence[Axes]) -> Iterator[_Order]:
        heads = tuple(self.table.heads)
        few = len(heads) <= _MOST_HEADS_PERMUTED
        return itertools.starmap(
            _Order, itertools.product(itertools.permutations(heads) if few else [heads, heads[::-1]], axes)
        )

    def _pairs(self, grids: Sequence[_Grid], axes: Sequence[Axes]) -> list[tuple[_Grid, _Order]]:
        pairs = ((grid, order.of(grid)) for grid in grids for order in self._orders(axes))
        return [
            (grid, order)
            for grid, order in dict.fromkeys(pairs)
            if not grid.is_planar or order.axes == axes[0]
        ]

    def _sample(self, grid: _Grid, order: _Order) -> tuple[Array, Array]:
        """Some of the table's rows, and the first item's for them."""
        if (grid, order) not in self._samples:
            places = np.flatnonzero(self._telling[order.rows])
            self._samples[grid, order] = order.rows[places], grid.matrix[0, places].astype(np.float64)
        return self._samples[grid, order]

    @cached_property
    def _telling(self) -> Array:
        """Of each head, the rows with the highest scores and some others."""
        chosen, best = np.zeros(self.table.scores.shape[1], bool), self.table.scores[0].max(1)
        for head in self.table.heads:
            rows = np.array(head.rows)
            chosen[rows[np.argsort(-best[rows])[:_SAMPLE]]] = True
            chosen[np.random.default_rng(0).choice(rows, _SAMPLE)] = True
        return chosen

    def _templates(self, grid: _Grid, allowed: Set[str] | None) -> list[Template]:
        found = templates(grid.matrix.shape[2], self.table.classes)
        return [one for one in found if allowed is None or allowed >= set(one)]

    def _best(
        self, grid: _Grid, order: _Order, how: Convention | None = None, allowed: Set[str] | None = None
    ) -> tuple[float, Template]:
        """The columns that fit best, under one convention or under any."""
        classes = self.table.classes
        choices = {one: list(segments(one, classes)) for one in templates(grid.matrix.shape[2], classes)}
        if (grid, order) not in self._misfits:
            rows, got = self._sample(grid, order)
            self._misfits[grid, order] = {
                (kind, first, end): {
                    one: misfit(kind, got[:, first:end], one, self.table, rows * 0, rows)
                    for one in variants(kind)
                }
                for kind, first, end in set(itertools.chain(*choices.values()))
            }
        fits = {
            part: found[as_it_affects(how, part[0])] if how else min(found.values())
            for part, found in self._misfits[grid, order].items()
        }
        totals = ((sum(map(fits.__getitem__, choices[one])), one) for one in self._templates(grid, allowed))
        return min(totals, key=lambda one: one[0], default=(math.inf, ()))


def _overlap(template: Template, columns: Mapping[str, Array]) -> bool:
    covers = {"box": {"centres", "sizes"}, "classes": {"best", "class"}}
    one, other = (
        set[str]().union(*(covers.get(kind, {kind}) for kind in kinds)) for kinds in (template, columns)
    )
    return bool(one & other)
