"""What a report shows of a failure: its worst elements, a heat map and, for sampling, the points."""

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.bounds import Expected
from conformance.judge.measure import deviation
from conformance.judge.results import Element, Evidence

_WORST = 5
_HEAT_SIDE = 32
_POINTS = 200
_SORTED = 1 << 17


def gather_evidence(actual: Array, expected: Expected) -> Evidence:
    found = deviation(actual, expected)
    ratio = np.asarray(found.ratio)
    wrong = ratio > 1
    places = np.flatnonzero(wrong)
    for key in (ratio, found.error):  # sorting millions would take seconds
        if places.size > _SORTED:
            keys = np.ravel(key)[places]
            places = places[keys >= np.partition(keys, -_WORST)[-_WORST]]
    places = places[:_SORTED]
    order = np.lexsort((-np.ravel(found.error)[places], -ratio.ravel()[places]))
    locations = expected.locations
    worst = []
    for place in places[order[:_WORST]]:
        index = tuple(int(axis) for axis in np.unravel_index(place, actual.shape))
        location = None if locations is None else (float(locations[index][0]), float(locations[index][1]))
        worst.append(
            Element(
                index, float(actual[index]), float(found.value[index]), float(found.bound[index]), location
            )
        )
    heat = tuple(map(tuple, _heat_map(ratio).tolist()))
    if locations is None:
        return Evidence(actual.shape, tuple(worst), heat)
    return Evidence(
        actual.shape, tuple(worst), heat, _points(locations, wrong), _points(locations, ratio <= 1)
    )


def _heat_map(ratio: Floats) -> Floats:
    plane = np.atleast_2d(ratio)
    plane = np.fmax.reduce(plane.reshape(-1, *plane.shape[-2:]), axis=0)
    for axis, size in enumerate(plane.shape):
        starts = np.linspace(0, size, min(size, _HEAT_SIDE), endpoint=False).astype(int)
        plane = np.fmax.reduceat(plane, starts, axis=axis)
    return plane


def _points(locations: Floats, chosen: Mask) -> tuple[tuple[float, float], ...]:
    places = np.flatnonzero(chosen)
    sample = np.unravel_index(places[:: places.size // _SORTED + 1], chosen.shape)
    points = np.unique(locations[sample], axis=0)
    return tuple((x, y) for x, y in points[:: len(points) // _POINTS + 1].tolist())
