"""`python -m benchmarks`: the tables of docs/performance.md, as Markdown."""

import argparse
from importlib import import_module

NAMES = ("model", "grid_sample", "comparison", "gate", "startup")
HEADERS = {
    "contests": ("work", "result", "peer", "ratio", "target", "met"),
    "growth": ("work", "small", "ten times the size", "time", "memory"),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", action="append", choices=NAMES, help="a benchmark [default: all]")
    parser.add_argument("--table", action="append", choices=HEADERS, help="a table [default: both]")
    arguments = parser.parse_args()
    for table in arguments.table or HEADERS:
        print(f"| {' | '.join(HEADERS[table])} |\n{'|---' * len(HEADERS[table])}|")
        for name in arguments.only or NAMES:
            for row in getattr(import_module(f"benchmarks.{name}"), table)():
                print(row, flush=True)
        print()


if __name__ == "__main__":
    main()
