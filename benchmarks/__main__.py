"""`python -m benchmarks`: the tables of docs/evidence/speed.md, as Markdown."""

import argparse
import compileall
import os
import platform
from importlib import import_module

import numpy as np
from threadpoolctl import threadpool_info

import conformance

NAMES = ("model", "onnx_model", "grid_sample", "comparison", "gate", "startup")
HEADERS = {
    "contests": ("work", "result", "peer", "ratio", "target", "met"),
    "growth": ("work", "small", "ten times the size", "time", "memory"),
}


def conditions() -> str:
    kernels = ", ".join(f"{one['internal_api']} on {one.get('architecture')}" for one in threadpool_info())
    versions = f"Python {platform.python_version()}, NumPy {np.__version__} ({kernels})"
    return f"{versions}; load average {os.getloadavg()[0]:.1f} at the start"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", action="append", choices=NAMES, help="a benchmark [default: all]")
    parser.add_argument("--table", action="append", choices=HEADERS, help="a table [default: both]")
    arguments = parser.parse_args()
    # As installing does; a checkout may never have had its bytecode written.
    compileall.compile_dir(conformance.__path__[0], quiet=1)
    print(conditions(), end="\n\n")
    for table in arguments.table or HEADERS:
        print(f"| {' | '.join(HEADERS[table])} |\n{'|---' * len(HEADERS[table])}|")
        for name in arguments.only or NAMES:
            for row in getattr(import_module(f"benchmarks.{name}"), table)():
                print(row, flush=True)
        print()


if __name__ == "__main__":
    main()
