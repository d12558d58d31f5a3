"""Whatever a backend does on one case costs that case alone, and its row says why."""

import pytest

SELECTION = "upsample/ and 1x2x1x5 and scale:1.0"
FAULTS = {
    "segfault": ("import ctypes; ctypes.string_at(0)", "SIGSEGV"),
    "exit": ("import os; print('giving up', flush=True); os._exit(3)", "code 3; last printed: giving up"),
    "hang": ("import time; time.sleep(600)", "did not finish in 3 s"),
    "exception": ("1 / 0", "ZeroDivisionError: division by zero (port.py, line"),
    "shape": ("y = y[0]", "has the shape (2, 4, 20), not (1, 2, 4, 20)"),
    "type": ("y = y.astype(np.float64)", "has the type float64, not float32"),
    "nothing": ("y = None", "did not return `output`"),
    "text": ("y = 'done'", "not a NumPy array"),
    "list": ("y = y[0].tolist()", "`output` is a list, not a NumPy array"),
    "write": ("x *= 2", "wrote into its input `x`"),
    "overrun": (
        "np.lib.stride_tricks.as_strided(x, [x.size + 1], [4])[-1] = 0",
        "wrote past the end of its input",
    ),
}


@pytest.mark.parametrize(("statement", "reason"), FAULTS.values(), ids=FAULTS)
def test_a_fault_costs_one_case(gate, port, statement, reason):
    faulty = port(f"""
        def upsample(x, *, stride):
            y = x.repeat(stride, 2).repeat(stride, 3)
            if stride == 4:
                {statement}
            return y
    """)
    results = gate(faulty, selection=SELECTION, timeout=3)
    rows = [row for row in results.rows if row.against == "reference"]
    assert [row.status for row in rows] == ["pass", "error", "pass", "pass"]
    assert reason in rows[1].diagnosis
    assert not results.conforms


def test_a_case_that_needs_an_undeclared_keyword_is_skipped(gate, port):
    partial = port("def upsample(x):\n    return x.repeat(2, 2).repeat(2, 3)")
    results = gate(partial, selection=SELECTION)
    assert [row.diagnosis for row in results.rows if row.status == "skip"] == [
        "upsample does not take stride"
    ] * 3
    assert results.conforms
    assert not gate(partial, selection=SELECTION, no_skips=True).conforms


def test_a_right_backend_is_not_blamed_for_a_wrong_one(gate, port):
    source = "def upsample(x, *, stride):\n    return x.repeat(stride, 2).repeat(stride, 3) * {}"
    results = gate(
        port(source.format(2), "wrong.py"),
        port(source.format(1), "right.py"),
        selection=SELECTION,
        causes=False,
    )
    failures = {(row.backend, row.against) for row in results.rows if row.status == "fail"}
    assert failures == {("wrong.py", "reference"), ("wrong.py", "golden:darknet"), ("wrong.py", "right.py")}
