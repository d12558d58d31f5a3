"""`conformance run` on two workers, beside the same on one."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Contest, Cost, Growth, conformance, duration


def contests() -> Iterator[Contest]:
    two, one = (conformance("run", "--jobs", jobs).seconds for jobs in ("2", "1"))
    yield Contest(
        "`conformance run` on two workers",
        duration(two),
        f"the same on one, {duration(one)}",
        f"{one / two:.2f}× faster",
        "1.7× faster",
        one >= 1.7 * two,
    )


def growth() -> Iterator[Growth]:
    yield Growth("`conformance run`, 2,000 and 20,000 cases of `upsample`", cost(2_000), cost(20_000))


def cost(cases: int) -> Cost:
    scales = [1 + index / cases for index in range(cases // 10)]
    shapes = [[1, 7, 9, width] for width in range(4, 14)]
    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder, "growth.toml")
        suite.write_text(f'[[cases]]\nop = "upsample"\nscale = {scales}\nshape = {shapes}\n')
        return conformance("run", "--cases", suite, "-k", "upsample and 1x7x9x")
