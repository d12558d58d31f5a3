"""What a converted model's tensors are: which layers, and which of its outputs are boxes."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.errors import InputError
from conformance.frameworks.darknet.boxes.grids import RESEMBLANCE, GridReader
from conformance.frameworks.darknet.boxes.heads import Head, decodable_heads
from conformance.frameworks.darknet.boxes.lists import read_list, selection
from conformance.frameworks.darknet.boxes.reading import Reading
from conformance.frameworks.darknet.graph import INPUT
from conformance.frameworks.darknet.interpretation import Interpretation, Layers, table_of
from conformance.graph import Graph
from conformance.graph.candidates import View, distance, views_of
from conformance.graph.capture import QUANTISED, Capture
from conformance.graph.matching import Match, match_tensors
from conformance.progress import Progress, no_progress
from conformance.spec import Outcome
from conformance.wording import counted, quote

# By arithmetic: the distance within which rounding leaves a layer, on the port's own inputs.
CLOSE = {"float32": 1e-5, "float16": 3e-3, "bfloat16": 2e-2, QUANTISED: 0.12}
_RELATED = 0.5  # a distance
# Misfits. Among thousands of rows any box has one within a hundredth, so a list must be nearer than that.
_RIGHT, _CLEARLY_BETTER, _BEYOND_CHANCE = -4.0, 0.7, -2.7


def interpret(
    graph: Graph,
    capture: Capture,
    earlier: Mapping[str, Match] | None = None,
    progress: Progress = no_progress,
) -> Interpretation:
    """`earlier` has the matches of another input. Raises InputError if the tensors are of another model."""
    heads, close = decodable_heads(graph.source.network), CLOSE[capture.arithmetic]
    matches = earlier or match_tensors(graph, capture, close, [head.name for head in heads], progress)
    if capture.outputs is None:
        found = _of_dump(graph, capture, heads, matches, close)
    else:
        found = _of_file(graph, capture, heads, matches, close)
    _require_kinship(graph, capture, found)
    # Boxes from a grid of another size would only be noise beside that.
    troubles = _lost_layer(graph, capture, found, close)
    return replace(found, troubles=troubles, readings=()) if troubles else found


def as_shipped(graph: Graph, capture: Capture, exposed: Interpretation) -> Interpretation:
    """The outputs of the untouched model, beside the inner layers of the run that showed those."""
    outputs, heads = dict(capture.shipped or {}), decodable_heads(graph.source.network)
    views = {name: view for name, view in exposed.ends.items() if view and view.tensor in outputs}
    ends = {name: view.of(outputs[view.tensor]) for name, view in views.items()}
    rest = {
        name: one for name, one in outputs.items() if name not in {view.tensor for view in views.values()}
    }
    found = replace(
        exposed, layers=Layers(capture, exposed.matches, ends), ends=views, readings=(), unexplained=()
    )
    return _with_outputs(graph, heads, found, rest)


def _of_file(
    graph: Graph, capture: Capture, heads: Sequence[Head], matches: Mapping[str, Match], close: float
) -> Interpretation:
    outputs = dict(capture.outputs or {})
    matches, doubtful = _without_doubtful(heads, matches, close, outputs)
    layers, ends = Layers(capture, matches), dict[str, View | None]()
    for name, output in list(outputs.items()):
        for layer in matches:
            views = views_of(name, output.shape, graph.shapes[layer])
            if views and (same := _equal(views, output, layers[layer])):
                ends[layer] = same
                outputs.pop(name, None)
    found = Interpretation(layers, {name: str(one.view) for name, one in matches.items()}, matches, ends)
    return _without_strays(graph, heads, _with_outputs(graph, heads, found, outputs, doubtful), close)


def _without_strays(
    graph: Graph, heads: Sequence[Head], found: Interpretation, close: float
) -> Interpretation:
    """A layer that none of a file's outputs rests on is not in it, however alike some tensor's shape is."""
    assert isinstance(found.layers, Layers)
    lost = found.lost_heads(heads)
    last = {*found.ends, *(head.name for head in heads if found.readings and head not in lost)}
    if found.unexplained or not last:
        return found
    needed = last | graph.feeding(last)
    matches = {name: one for name, one in found.matches.items() if name in needed or one.distance <= close}
    return replace(found, layers=replace(found.layers, matches=matches), matches=matches)


def _equal(views: Sequence[View], tensor: Array, layer: Array) -> View | None:
    return next((view for view in views if np.array_equal(view.of(tensor), layer, equal_nan=True)), None)


def _without_doubtful(
    heads: Sequence[Head], matches: Mapping[str, Match], close: float, outputs: Collection[str]
) -> tuple[dict[str, Match], dict[str, Match]]:
    """An output that is only the nearest to a head's input may as well be that head's boxes."""
    sources = {head.source for head in heads}
    doubtful = {
        name: one
        for name, one in matches.items()
        if name in sources and one.distance > close and one.view.tensor in outputs
    }
    return {name: one for name, one in matches.items() if name not in doubtful}, doubtful


def _with_outputs(
    graph: Graph,
    heads: Sequence[Head],
    found: Interpretation,
    outputs: Outputs,
    doubtful: Mapping[str, Match] = {},
    *,
    is_dump: bool = False,
) -> Interpretation:
    """Each output is a last layer in some layout, or boxes, or unexplained."""
    assert isinstance(found.layers, Layers)
    if not outputs:
        return found
    reader = GridReader(table_of(graph, heads, found.layers)) if heads else None
    layers, tensors, ends, rest = found.layers, dict(found.tensors), dict(found.ends), {}
    for name, output in outputs.items():
        undecoded = reader.undecoded(name, output) if reader else {}
        view = None
        if not undecoded and not (reader and reader.resembles_boxes(name, output)):
            layer, view = _by_shape(graph, heads, layers, ends, name, output, doubtful)
            undecoded = {layer: view.of(output)} if view else {}
        fresh = {at: one for at, one in undecoded.items() if at not in layers or distance(one, layers[at])}
        if not undecoded or fresh.keys() & ends.keys():
            rest[name] = output
        elif not (is_dump and fresh.keys() & layers.keys()):
            layers = replace(layers, ends={**layers.ends, **undecoded})
            tensors |= dict.fromkeys(fresh, str(view or name))
            ends = dict.fromkeys(undecoded, view) | ends
    if reader and layers.ends.keys() & {head.source for head in heads}:
        reader = GridReader(table_of(graph, heads, layers))
    readings = list(_readings(reader, rest, is_dump)) if reader else []
    unexplained = [name for name in rest if not any(name in one.tensors for one in readings)]
    return Interpretation(layers, tensors, found.matches, ends, readings, unexplained)


def _by_shape(
    graph: Graph,
    heads: Sequence[Head],
    layers: Outputs,
    ends: Collection[str],
    name: str,
    output: Array,
    doubtful: Mapping[str, Match],
) -> tuple[str, View | None]:
    """An output that resembles nothing is still a last layer if it has the shape of one."""
    options = [(layer, one.view) for layer, one in doubtful.items() if one.view.tensor == name]
    sources = {head.name: head.source for head in heads}
    for last in graph.outputs:
        layer = last if sources.get(last, last) in layers else sources.get(last, last)
        options += [(layer, view) for view in views_of(name, output.shape, graph.shapes[layer])]
    return next((one for one in options if one[0] not in ends and output.dtype.kind == "f"), ("", None))


def _readings(reader: GridReader, outputs: Outputs, is_dump: bool) -> Iterator[Reading]:
    left, table, dense = dict(outputs), reader.table, None
    while left:
        found = reader.complete(left)
        if dense and (picks := [one for name in left if (one := selection(left[name], name, dense))]):
            found = picks[0]
        elif not found or found.misfit > _RIGHT:
            to_beat = (
                min(found.misfit - _CLEARLY_BETTER, _BEYOND_CHANCE)
                if found
                else RESEMBLANCE
                if is_dump and dense
                else math.inf
            )
            found = read_list(left, table, to_beat) or found
        # Beside a dump's boxes there may be the steps of their decoding.
        if not found or (is_dump and dense and not found.is_list):
            return
        yield found
        dense = dense or (None if found.is_list else found)
        left = {name: one for name, one in left.items() if name not in found.tensors}


def _of_dump(
    graph: Graph, capture: Capture, heads: Sequence[Head], matches: Mapping[str, Match], close: float
) -> Interpretation:
    """Its outputs are taken to be the tensors that have no inner layer's shape."""
    matches, doubtful = _without_doubtful(heads, matches, close, capture.shapes)
    layers, used = Layers(capture, matches), {one.view.tensor for one in matches.values()}
    last = {name for head in heads for name in (head.name, head.source)} or set(graph.outputs)
    inner = {graph.inputs[INPUT].shape, *(shape for name, shape in graph.shapes.items() if name not in last)}
    reader = GridReader(table_of(graph, heads, layers)) if heads and capture.shapes.keys() - used else None
    head_sizes = {math.prod(graph.shapes[name]) for name in last}
    left = [name for name in reversed(list(capture.shapes)) if name not in used]

    def is_step(name: str) -> bool:
        shape = capture.shapes[name]
        if not any(views_of(name, shape, one) for one in inner) or any(
            name == one.view.tensor for one in doubtful.values()
        ):
            return False
        if not reader or (len(shape) > 1 and math.prod(shape) not in head_sizes):
            return True
        return not (
            reader.resembles_boxes(name, capture.load(name)) or reader.undecoded(name, capture.load(name))
        )

    steps = set(filter(is_step, left))
    # The input is no step, and what has a head's size is one only among others.
    plain = {math.prod(capture.shapes[name]) for name in steps} - {graph.inputs[INPUT].size}
    has_steps = bool(plain - head_sizes)
    steps = {name for name in steps if has_steps or math.prod(capture.shapes[name]) not in plain}
    outputs = {name: capture.load(name) for name in left if name not in steps}
    if reader:  # one that spans all heads is the likeliest to be final
        outputs = dict(sorted(outputs.items(), key=lambda one: all(grid.head for grid in reader.grids(*one))))
    found = Interpretation(layers, {name: str(one.view) for name, one in matches.items()}, matches)
    found = _with_outputs(graph, heads, found, outputs, doubtful, is_dump=True)
    if not has_steps:
        return found
    # Among the steps within layers, only what comes after them all is likely to be an output.
    names = list(capture.shapes)
    end = max(
        map(names.index, [*used, *(name for one in found.readings for name in one.tensors)]), default=-1
    )
    readings = [
        one
        for one in found.readings
        if not one.is_list or one.misfit < RESEMBLANCE or names.index(one.tensors[0]) == end
    ]
    return replace(
        found,
        readings=readings,
        unexplained=[name for name in found.unexplained if names.index(name) > end and not readings],
    )


def _require_kinship(graph: Graph, capture: Capture, found: Interpretation) -> None:
    weighted = [node.name for node in graph.nodes if len(node.inputs) > len(graph.reads(node))] or list(
        graph.shapes
    )
    if any(found.matches[name].distance < _RELATED for name in weighted if name in found.matches):
        return
    readings = [
        one for one in found.readings if not one.is_list or one.misfit < 3 * RESEMBLANCE or not len(one.rows)
    ]
    # The first layer or the last may be all wrong in a right place; inner ones alone only have the size.
    ends = {weighted[0], *graph.outputs, *(head.source for head in decodable_heads(graph.source.network))}
    has_ends = bool(readings or ends & found.layers.keys())
    is_placed = not found.unexplained and len(readings) == len(found.readings) and has_ends
    lacking = [
        name
        for name in weighted
        if not any(views_of("", one, graph.shapes[name]) for one in capture.shapes.values())
    ]
    shows_all = capture.outputs is not None and len(capture.shapes) > len(capture.outputs)
    if is_placed and not (shows_all and lacking and capture.arithmetic != QUANTISED):
        return
    first = graph.producers[(lacking or weighted)[0]]
    lack = f", and none has the shape of {graph.title(first)}, {graph.shapes[first.name]}" * bool(lacking)
    raise InputError(
        f"not a conversion of this cfg and its weights: of its {counted(len(capture.shapes), 'tensor')}, "
        f"none is near a layer that has weights{lack}"
    )


def _lost_layer(graph: Graph, capture: Capture, found: Interpretation, close: float) -> dict[str, Outcome]:
    """Where a file that shows all its tensors leaves the cfg's shapes, if its outputs then make no sense."""
    is_senseless = found.unexplained or any(
        one.misfit > 3 * RESEMBLANCE and len(one.rows) for one in found.readings
    )
    if capture.outputs is None or not is_senseless or capture.arithmetic == QUANTISED:
        return {}
    right = [name for name, one in found.matches.items() if one.distance <= close]
    sources = {head.source for head in decodable_heads(graph.source.network)} or set(graph.outputs)
    absent = sources - found.layers.keys()
    lost = (absent | graph.feeding(absent)) - found.layers.keys() - graph.feeding(right, found.layers)
    node = next((one for one in graph.nodes if one.name in lost), None)
    if not node:
        return {}
    names, shape = list(capture.shapes), graph.shapes[node.name]
    start = max(
        (names.index(found.matches[one].view.tensor) for one in graph.reads(node) if one in found.matches),
        default=-1,
    )
    known = {math.prod(graph.shapes[name]) for name in found.layers}
    after = (name for name in names[start + 1 :] if math.prod(capture.shapes[name]) not in known)
    instead = next(
        (
            f"; the next that fits no layer is {quote(name)}, {capture.shapes[name]}"
            for name in after
            if len(capture.shapes[name]) == len(shape)
        ),
        "",
    )
    return {node.name: Outcome("error", reason=f"the port has no tensor for it, of shape {shape}{instead}")}
