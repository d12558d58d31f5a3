"""`python -m benchmarks.mutation`: how many mechanical mutants the committed cases catch."""

import argparse
import os
import random
import re
import sys
import tomllib
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.mutation.campaign import try_all
from benchmarks.mutation.crossing import crossed
from benchmarks.mutation.journal import append_to_journal, read_journal
from benchmarks.mutation.subjects import SUBJECTS
from benchmarks.mutation.trial import Result
from conformance.spec.case import Case
from conformance.spec.suite import load_cases

TARGET = 0.95
EQUIVALENTS = Path(__file__).with_name("equivalents.toml")


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="*", default=[*SUBJECTS], help=", ".join(SUBJECTS))
    parser.add_argument("--match", default="", help="only mutants whose key holds this regular expression")
    parser.add_argument("--sample", type=int, help="only so many of each subject, always the same ones")
    parser.add_argument("--cross", type=int, metavar="SEED", help="also try survivors on crossed cases")
    parser.add_argument(
        "--journal",
        type=Path,
        default=Path(os.devnull),
        help="keep results here, and skip those it has caught",
    )
    parser.add_argument(
        "--verbose", action="store_true", help="print every mutant, and the case that caught it"
    )
    return parser.parse_args()


def run_subject(name: str, cases: Sequence[Case], arguments: argparse.Namespace) -> dict[str, Result]:
    with threadpool_limits(1):
        family = SUBJECTS[name](cases)
        mutants = [(key, run) for key, run in family if re.search(arguments.match, key)]
        if arguments.sample:
            mutants = random.Random(0).sample(mutants, min(arguments.sample, len(mutants)))
        arguments.journal.touch()
        results = read_journal(arguments.journal, name)
        caught = {key for key, result in results.items() if result.fate in ("wrong", "raised")}
        for key, result in try_all({key: run for key, run in mutants if key not in caught}):
            append_to_journal(arguments.journal, name, key, result)
            results[key] = result
        return {key: results[key] for key, _ in mutants}


def report(name: str, results: Mapping[str, Result], equivalents: set[str], verbose: bool) -> bool:
    counts: Counter[str] = Counter()
    for key, result in results.items():
        fate = result.fate
        if f"{name}/{key}" in equivalents:
            fate = "equivalent" if result == Result("survived") else "mislisted"
        counts[fate] += 1
        if verbose or fate in ("survived", "mislisted"):
            print(fate, key, result.case, sep="\t")
    # Any test finds a mutant that raises, so those do not count towards the score.
    score = counts["wrong"] / max(counts["wrong"] + counts["survived"], 1)
    fates = ("raised", "unshown" if counts["unshown"] else "equivalent", "wrong", "survived")
    tally = ", ".join(f"{counts[fate]} {fate}" for fate in fates)
    print(f"{name}: {len(results)} mutants: {tally}; score {score:.1%}", flush=True)
    return score >= TARGET and not counts["mislisted"]


def main() -> int:
    arguments = read_arguments()
    warnings.simplefilter("ignore")
    groups = tomllib.loads(EQUIVALENTS.read_text(encoding="utf-8"))["equivalent"]
    equivalents = {key for group in groups for key in group["mutants"]}
    cases = load_cases()
    if arguments.cross is not None:
        cases += crossed(cases, arguments.cross)
    passed = [
        report(name, run_subject(name, cases, arguments), equivalents, arguments.verbose)
        for name in arguments.subjects
    ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
