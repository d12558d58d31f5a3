import json
import shlex

import pandas as pd
import pytest

from conformance.report.folder import REPORT_FILES

SELECTION = "upsample/ and 1x2x1x5"
IGNORES_SCALE = """
    def upsample(x, *, stride, scale):
        print("chatter")
        return x.repeat(stride, 2).repeat(stride, 3)
"""


def test_a_failure_exits_1_and_its_rerun_command_repeats_it(cli, port, tmp_path):
    wrong = port(IGNORES_SCALE, "my port.py")
    assert cli("run", "-b", wrong, "-k", SELECTION, "--out", "out").returncode == 1
    assert {path.name for path in (tmp_path / "out").iterdir()} == set(REPORT_FILES)
    failure = pd.read_csv(tmp_path / "out" / "results.csv").query("status == 'fail'").iloc[0]
    assert failure.backend == "my port.py"

    again = cli(*shlex.split(failure.rerun)[1:], "--json", "--show-output")
    assert again.returncode == 1
    assert json.loads(again.stdout)["cases"] == 1
    assert "chatter" in again.stderr


def test_the_results_do_not_depend_on_the_number_of_workers(cli, port, tmp_path):
    wrong = port(IGNORES_SCALE)
    for jobs in (1, 3):
        cli("run", "-b", wrong, "-b", "numpy", "-k", "upsample/ and 2x3x4x6", "-j", jobs, "--out", jobs)
    assert (tmp_path / "1" / "results.csv").read_bytes() == (tmp_path / "3" / "results.csv").read_bytes()


@pytest.mark.parametrize(
    ("source", "arguments", "cause"),
    [
        ("", ["-b", "nonesuch"], "nonesuch"),
        ("", ["-b", "absent.py"], "no such file"),
        ("", ["-k", "nonesuch"], "matches no case"),
        ("", ["--profile", "float8"], "unknown profile"),
        ("", ["-b", "numpy", "-k", SELECTION, "--seed", "1"], "nothing was compared"),
        ("def helper(): pass", ["-b", "port.py"], "no function named after an op"),
        ("def upsample(:", ["-b", "port.py"], "SyntaxError"),
        ("import ctypes; ctypes.string_at(0)", ["-b", "port.py"], "SIGSEGV"),
        (
            "def upsample(x, **_): raise NotImplementedError",
            ["-b", "port.py", "-k", SELECTION],
            "nothing was compared",
        ),
    ],
)
def test_a_wrong_call_exits_2_with_one_line(cli, port, source, arguments, cause):
    port(source)
    result = cli("run", *arguments)
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert cause in line
