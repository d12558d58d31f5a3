"""docs/evidence/findings.md and the built-in baselines tell the same story."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from conformance.judge.baselines import load_baselines
from conformance.spec.case import case_named
from conformance.spec.generated import all_cases

PAGE = Path(__file__).parents[2] / "docs/evidence/findings.md"
ROW = re.compile(
    r"^\| (?P<reason>.+) \| (?P<version>.+) \| `(?P<case>\S+) -b (?P<backend>[\w-]+).*` \|$", re.M
)


@pytest.fixture(scope="module")
def baselines():
    named = filter(None, (case_named(row["case"]) for row in rows()))  # a generated id needs no list
    return load_baselines([], {case.id for case in (*all_cases(), *named)})


def rows():
    return [
        row.groupdict() | {"reason": row["reason"].replace("\\", "")}
        for row in ROW.finditer(PAGE.read_text())
    ]


def test_each_cause_has_one_row(baselines):
    assert sorted(row["reason"] for row in rows()) == sorted({known.entry.reason for known in baselines})


def test_each_row_names_a_case_and_a_version_of_its_cause(baselines):
    for row in rows():
        assert any(
            known.entry.reason == row["reason"]
            and row["backend"] in known.entry.backends
            and row["case"] in known.case_ids
            and any(fnmatchcase(row["version"], one) for one in known.entry.versions)
            for known in baselines
        ), row


def test_the_page_counts_its_rows():
    assert f"{len(rows())} distinct discrepancies" in PAGE.read_text()
