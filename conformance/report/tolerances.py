"""Per op and backend: the error measured, its bound, and the fixed tolerances that would have passed."""

import math
from decimal import ROUND_CEILING, Context

import pandas as pd

from conformance.judge.results import REFERENCE, Results
from conformance.report.findings import GOLDEN_PREFIX

_THREE_DIGITS_UP = Context(prec=3, rounding=ROUND_CEILING)


def tolerance_table(results: Results) -> pd.DataFrame:
    table = results.table
    goldens = [name for name in set(table["against"]) if name.startswith(GOLDEN_PREFIX)]
    # `numpy` is the reference, so only goldens can measure it.
    is_judged = (table["against"] == REFERENCE) | (
        (table["backend"] == "numpy") & table["against"].isin(goldens)
    )
    measured = table[is_judged & table["status"].isin(["pass", "fail", "unspecified"])]
    tolerances = (
        measured.assign(failed=measured["status"] == "fail")
        .groupby(["op", "backend"])
        .agg(
            comparisons=("status", "size"),
            failed=("failed", "sum"),
            max_abs_error=("max_abs_error", "max"),
            max_ulp=("max_ulp", "max"),
            max_bound=("max_bound", "max"),
            max_error_over_bound=("max_error_over_bound", "max"),
            min_effective_bits=("effective_bits", "min"),
            rtol=("max_mixed_error", "max"),
            atol=("max_mixed_error", "max"),
            rtol_alone=("max_rel_error", "max"),
            atol_alone=("max_abs_error", "max"),
        )
    )
    tolerances = tolerances.join(_tightness(measured, table).reindex(tolerances.index)).reset_index()
    for name in ("rtol", "atol", "rtol_alone", "atol_alone"):
        tolerances[name] = tolerances[name].map(_rounded_up)
    return tolerances


def _tightness(measured: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Medians, which a few cases of extreme values cannot move. Exact comparisons are counted apart."""
    # `numpy` has the reference's bounds.
    borrowed = table[table["backend"] == REFERENCE].assign(backend="numpy")
    rows = pd.concat([measured, borrowed])[["op", "backend", "bound_ulps", "bound_bits"]].dropna()
    is_exact = rows["bound_ulps"] == 0
    return (
        rows.assign(
            exact=is_exact, **{name: rows[name].mask(is_exact) for name in ("bound_ulps", "bound_bits")}
        )
        .groupby(["op", "backend"])
        .agg(
            share_exact=("exact", "mean"),
            bound_ulps=("bound_ulps", "median"),
            bound_bits=("bound_bits", "median"),
        )
    )


def _rounded_up(tolerance: float) -> float:
    """Short enough to type, and strictly above the measurement, so that it passes as typed."""
    if not 0 < tolerance < math.inf:
        return tolerance
    return float(_THREE_DIGITS_UP.create_decimal_from_float(math.nextafter(tolerance, math.inf)))
