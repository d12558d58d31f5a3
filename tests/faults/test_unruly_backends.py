"""Backends that misbehave in ways beyond a wrong number."""

from functools import partial

import pytest

from conformance.errors import InputError
from conformance.jobs.run.gate import run_gate
from conformance.jobs.run.plan import Plan
from conformance.report.folder import write_reports
from conformance.workers.give_up import GiveUp
from conformance.workers.pool import WorkerSettings

ONE_CASE = "upsample/ and 1x2x1x5 and scale:1.0 and stride:4"
# What a case does with its right answer `y`, and the start of what its row then says. Nothing means a pass.
HABITS = {
    "os._exit(0)": "exited with code 0",
    "raise KeyboardInterrupt": "raised KeyboardInterrupt()",
    "raise BaseException('odd')": "raised BaseException('odd')",
    "sys.exit(0)": "SystemExit: 0",
    "input()": "EOFError",
    "assert os.read(0, 1) == b''": "",
    "y = np.ma.masked_all_like(y)": "TypeError: `output` has masked elements",
    "y = np.ma.array(y)": "",
    "y = y.astype(object)": "TypeError: `output` has the type object",
    "y = y.astype('>f4')": "",
    "y = np.asfortranarray(y[..., ::-1])[..., ::-1]": "",
    "y = np.broadcast_to(np.float32(0), (1 << 20, 1 << 20))": "TypeError: `output` has the shape (1048576, 1",
    "y = np.zeros(1 << 20, np.float32)": "`output` has the shape (1048576,), not (",
    "y = multiprocessing.Pool(1).apply(same, [y])": "",
    "y = multiprocessing.get_context('spawn').Pool(1).apply(same, [y])": "",
    "sys.stdout.close()": "",
}


def own_rows(results):
    return [row for row in results.rows if row.against == "reference"]


def test_each_habit_costs_at_most_its_case(gate, port, tmp_path):
    suite = tmp_path / "suite.toml"
    shapes = [[7, 1, 2, width + 1] for width in range(len(HABITS) + 1)]
    suite.write_text(f'[[cases]]\nop = "upsample"\nshape = {shapes}')
    unruly = port(f"""
        import multiprocessing, os

        def same(y):
            return y

        def upsample(x):
            names = globals() | dict(y=x.repeat(2, 2).repeat(2, 3))
            exec({[*HABITS, ""]}[x.shape[3] - 1], names)
            return names["y"]
    """)
    rows = own_rows(gate(unruly, suites=[suite], selection="upsample/defaults/7x1x2x"))
    for row, (habit, said) in zip(rows, [*HABITS.items(), ("", "")], strict=True):
        assert (row.status, row.diagnosis[: len(said)]) == ("error" if said else "pass", said), habit


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("sys.exit(0)", "SystemExit: 0"),
        ("import os; os._exit(0)", "loading it exited with code 0"),
        ("raise KeyboardInterrupt", "loading it raised KeyboardInterrupt"),
    ],
)
def test_a_backend_that_leaves_while_loading(gate, port, statement, cause):
    with pytest.raises(InputError, match=cause):
        gate(port(statement), selection=ONE_CASE)


def test_a_backend_that_loads_only_once(gate, port, tmp_path):
    once = port(f"""
        import os
        if os.path.exists({str(tmp_path / "mark")!r}):
            os._exit(1)
        os.mkdir({str(tmp_path / "mark")!r})
        def upsample(x):
            os._exit(1)
    """)
    with pytest.raises(InputError, match="did not load again"):
        gate(once, selection="upsample/")


def test_giving_up_is_the_same_for_any_number_of_workers(port, tmp_path, monkeypatch):
    monkeypatch.setattr("conformance.workers.give_up.MAX_OP_SECONDS", 6)
    broken = port("""
        import os
        def avgpool(x):
            os._exit(1)
        def upsample(x, *, stride):
            return x.repeat(stride, 2).repeat(stride, 3)
    """)
    plan = partial(
        Plan, [str(broken)], "(avgpool/ or upsample/ and not stride:-) and not (+crossed or +big)", seed=3
    )
    for jobs in (1, 3):
        results = run_gate(plan(workers=WorkerSettings(jobs)))
        write_reports(results, tmp_path / str(jobs))
    assert (tmp_path / "1/results.csv").read_bytes() == (tmp_path / "3/results.csv").read_bytes()
    lost = [row.diagnosis.split(":")[0] for row in own_rows(results) if row.op == "avgpool"]
    assert lost[:4] == ["exited with code 1"] * 3 + ["not run"]
    assert {row.status for row in own_rows(results) if row.op == "upsample"} == {"pass", "skip"}


def test_what_wears_out_patience():
    patience = GiveUp()
    for _ in range(1000):
        patience.lost("now and then", None)
        patience.answered("now and then")
    patience.lost("one long hang", 3600)
    assert not patience.refusal("now and then")
    assert not patience.refusal("one long hang")
    for _ in range(6):
        assert not patience.refusal("hangs")
        patience.lost("hangs", 30)
        patience.answered("hangs")
    assert patience.refusal("hangs")
    for op in range(20):
        assert not patience.refusal("any")
        patience.lost(str(op), 30)
    assert patience.refusal("any")
