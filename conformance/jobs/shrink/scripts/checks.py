"""The end of a script: it prints the expected and the actual, and exits with 1 while they differ."""

import numpy as np

from conformance.jobs.shrink.failure import Fault
from conformance.jobs.shrink.scripts.literals import literal


def check_lines(failure: Fault) -> list[str]:
    if failure.kind.fault == "error":
        return ['print("it ran without the error")']
    actual, right = failure.outcome.outputs[failure.output], failure.expected[failure.output]
    if failure.kind.fault == "value":
        return _value_lines(failure)
    if failure.kind.fault == "type":
        shown, test = (
            f'"expected the type {right.dtype}, got", result.dtype',
            f'result.dtype != "{right.dtype}"',
        )
    else:
        shown = f'"expected the shape {right.value.shape}, got", result.shape'
        # A runtime may keep axes that darknet merges, so the size decides where it can.
        is_resized = actual.size != right.value.size
        test = f"result.size != {right.value.size}" if is_resized else f"result.shape != {right.value.shape}"
    return [f"print({shown})", f"sys.exit({test})"]


def _value_lines(failure: Fault) -> list[str]:
    right, place = failure.expected[failure.output], failure.element
    sides = {
        literal(float(value.flat[place])): float(np.broadcast_to(bound, value.shape).flat[place])
        for value, bound in ((right.value, right.bound), *right.alternatives)
    }
    expected = next(iter(sides)) if len(sides) == 1 else f"[{', '.join(sides)}]"
    tolerance = literal(max(sides.values()))
    test = "np.isclose(actual, expected, rtol=0, atol=tolerance, equal_nan=True).any()"
    if right.signed_zero and right.value.flat[place] == 0:
        test = f"({test} and np.signbit(actual) == np.signbit(expected))"
    index = [int(one) for one in np.unravel_index(place, right.value.shape)]
    return [
        f"actual = float(np.ravel(result)[{place}])  # element {index}",
        f"expected, tolerance = {expected}, {tolerance}",
        'print(f"expected {expected} within {tolerance:.2g}, got {actual}")',
        f"sys.exit(not {test})",
    ]
