"""Results made by hand, for the tests of the reports."""

import math

from conformance.judge.results import Element, Evidence, Place, Row

HOSTILE = "=1+1 </script><img src=x onerror='window.hit=1'>[bold]\x1b[31m\x00\ud800\ufffe\n```\n::error::é"

EVIDENCE = Evidence(
    shape=(1, 1, 2, 3),
    worst=(Element((0, 0, 1, 2), 40.0, 0.0, 0.0, (-2.0, 0.0)), Element((0, 0, 0, 0), math.nan, 1.0, 1e-7)),
    heat=((math.inf, 0.0, 0.5), (math.nan, 3.0, math.inf)),
    wrong_locations=((-2.0, 0.0), (math.nan, 0.0), (math.inf, -1e30)),
    right_locations=((0.5, 0.5),),
)


def row(case="a", status="pass", **fields):
    defaults = {"op": "grid_sample", "backend": "port.py", "against": "reference", "output": "y"}
    return Row(case=case, status=status, **defaults | fields)


def failure(case="a", **fields):
    defaults = {
        "elements": 96,
        "wrong": 3,
        "max_abs_error": 40.0,
        "max_error_over_bound": math.inf,
        "diagnosis": "only at the border",
        "rerun": f"conformance run -b port.py -k {case}",
        "evidence": EVIDENCE,
    }
    return row(case, "fail", **defaults | fields)


def layer(position, name=None, unit="layer", nodes=12):
    """The fields of a row that make it a node of a model."""
    name = name or str(position)
    return {"output": name, "where": f"line {10 * position}", "place": Place(unit, nodes, name, position)}
