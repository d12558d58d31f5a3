import re
import subprocess
import sys
from pathlib import Path

import pytest
from faults.targets import TARGETS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")


@pytest.mark.slow
def test_a_short_campaign_finds_no_fault():
    command = [sys.executable, "-m", "faults.campaign", "600"]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    counts = re.findall(r"(\d+) read, (\d+) refused, 0 faults", done.stdout)
    assert len(counts) == len(TARGETS)
    # Damage that is always refused at the door, or never noticed, would test little.
    for column in zip(*counts, strict=True):
        assert sum(map(int, column)) > 150
