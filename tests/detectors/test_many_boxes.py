"""Suppression looks only at boxes that are near each other, which must change no decision."""

import numpy as np
import pytest

from conformance.bounds import FLOAT32, Bounded
from conformance.bounds.decisions import exceeds
from conformance.frameworks.darknet.arithmetic.neighbours import overlapping_pairs
from conformance.frameworks.darknet.arithmetic.overlaps import overlaps
from conformance.spec import Case


@pytest.mark.parametrize(
    "values", ["crowd", "beside", "frame", "specks", "borderline", "exact", "degenerate"]
)
@pytest.mark.parametrize(("kind", "thresh"), [("default", 0.5), ("default", 0.0), ("diounms", 0.45)])
def test_the_pairs_are_those_of_the_whole_table(values, kind, thresh):
    rows = 150
    call = Case("nms_sort", {"shape": (1, rows, 1), "values": values, "thresh": thresh}).call()
    boxes = Bounded.of(call.inputs[0], FLOAT32)
    with np.errstate(all="ignore"):
        whole = exceeds(overlaps(boxes, kind, 0.6), thresh)
        pairs = overlapping_pairs(boxes[0], np.arange(rows), thresh, kind, 0.6)
    for name in ("nominal", "surely"):
        table = np.zeros((rows, rows), bool)
        table[pairs.first, pairs.second] = table[pairs.second, pairs.first] = getattr(pairs.overlapping, name)
        assert np.array_equal(np.triu(table, 1), np.triu(getattr(whole, name)[0], 1))
