import subprocess
import sys
from pathlib import Path


def test_wrong_numbers_exceptions_and_equivalent_edits_are_told_apart():
    edits = r"= padding // 3|=> columns, rows = .*length \+ padding|=> for across, down in"
    command = [sys.executable, "-m", "benchmarks.mutation", "layers", "--match", edits]
    finished = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert finished.stdout == "layers: 3 mutants: 1 raised, 1 equivalent, 1 wrong, 0 survived; score 100.0%\n"
    assert finished.returncode == 0
